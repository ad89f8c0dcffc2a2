"""The frozen encoders' speed in times real time, beside transformers and ONNX Runtime's int8.

The rivals get their features ready made, and plm starts from samples.

Example: tests/bench/run.sh encoders --threads 2
Example: tests/bench/run.sh encoders --threads 2 --avx2
"""

import argparse
import copy
import logging
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import nn
from torch.nn import functional

from plm.acoustic.encoders import HOP, SAMPLE_RATE, open_encoder
from plm.acoustic.hub import model_file, transformers
from plm.training.device import has_fast_bfloat16

MODELS = {
    "w2v-bert": ("facebook/w2v-bert-2.0", True),
    "whisper": ("openai/whisper-small", True),
    "whisper-unpadded": ("openai/whisper-small", False),
}
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c",
}


class Pointwise(nn.Module):
    """A 1x1 convolution as a linear layer, which ONNX Runtime quantises well."""

    def __init__(self, convolution):
        super().__init__()
        self.matrix = nn.Parameter(convolution.weight[..., 0].T.contiguous())

    def forward(self, x):
        return (x.transpose(1, 2) @ self.matrix).transpose(1, 2)


class W2vBert(nn.Module):
    time_axis = 1

    def __init__(self, folder, layers):
        super().__init__()
        self.model = transformers().Wav2Vec2BertModel.from_pretrained(folder, num_hidden_layers=layers)

    def features(self, frames):
        return torch.randn(1, frames, 160)

    def forward(self, x):
        return self.model(x).last_hidden_state


class Whisper(nn.Module):
    """transformers' layers, without its check that the input is 30 seconds."""

    time_axis = 2

    def __init__(self, folder, layers, padded):
        super().__init__()
        model = transformers().WhisperModel.from_pretrained(folder, encoder_layers=layers, decoder_layers=0)
        self.model, self.padded = model.encoder.float(), padded

    def features(self, frames):
        return torch.randn(1, 80, 3000 if self.padded else 2 * frames)

    def forward(self, x):
        x = functional.gelu(self.model.conv2(functional.gelu(self.model.conv1(x)))).transpose(1, 2)
        x = x + self.model.embed_positions.weight[: x.shape[1]]
        for layer in self.model.layers:
            x = layer(x, None)
        return x


def onnx_int8(model, threads):
    """Export a graph for any length. One for a fixed length would hold gigabytes of position constants."""
    model = copy.deepcopy(model)
    for part in list(model.modules()):
        for name, child in part.named_children():
            if name.startswith("pointwise_conv"):
                setattr(part, name, Pointwise(child))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        floats, small = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        axes = {"x": {model.time_axis: "time"}}
        torch.onnx.export(
            model, (model.features(20),), floats, input_names=["x"], dynamic_axes=axes, dynamo=False
        )
        quantize_dynamic(floats, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        return onnxruntime.InferenceSession(small, options, ["CPUExecutionProvider"])


def speed(run, seconds, args):
    """Time the best of some runs, after one that warms up."""
    clock, times = time.process_time if args.cpu_time else time.perf_counter, []
    for _ in range(1 + args.runs):
        start = clock()
        run()
        times.append(clock() - start)
    return f"{seconds / min(times[1:]):.1f}"


def row(encoder, rival, session, seconds, args):
    frames, many = seconds * SAMPLE_RATE // HOP, max(args.stream // seconds, 1)
    utterance = np.random.default_rng(0).normal(size=frames * HOP).astype(np.float32), frames
    features = rival.features(frames)
    yield speed(lambda: list(encoder.frozen([utterance] * many)), many * seconds, args)
    yield speed(lambda: list(encoder.frozen([utterance])), seconds, args)
    yield speed(partial(rival, features), seconds, args)
    if has_fast_bfloat16(torch.device("cpu")):
        yield speed(partial(copy.deepcopy(rival).bfloat16(), features.bfloat16()), seconds, args)
    else:
        yield ""
    yield speed(partial(session.run, None, {"x": features.numpy()}), seconds, args) if session else ""


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--seconds", nargs="+", type=int, default=[3, 15], help="of an utterance")
    parser.add_argument("--stream", type=int, default=30, help="seconds of utterances that plm gets at once")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="use no later instructions")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    wanted = {"CUDA_VISIBLE_DEVICES": ""} | (AVX2 if args.avx2 else {})
    if not wanted.items() <= os.environ.items():  # the libraries read these as they are imported
        sys.exit(subprocess.call(sys.orig_argv, executable=sys.executable, env=os.environ | wanted))
    logging.disable(logging.WARNING)
    torch.set_num_threads(args.threads)
    print("| Encoder | Utterance | plm | plm, one at a time | float32 | bfloat16 | ONNX Runtime int8 |")
    print("| --- |" + " ---: |" * 6)
    for label in args.models:
        name, full_windows = MODELS[label]
        encoder = open_encoder(name, [args.layers], full_windows=full_windows)
        folder = model_file(name, "config.json").parent
        rival = (
            W2vBert(folder, args.layers)
            if label == "w2v-bert"
            else Whisper(folder, args.layers, full_windows)
        )
        rival.eval()
        session = None if args.avx2 else onnx_int8(rival, args.threads)  # no setting holds it to AVX2
        for seconds in args.seconds:
            cells = " | ".join(row(encoder, rival, session, seconds, args))
            print(f"| {label} | {seconds} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
