"""icefall's CTC exports, ONNX and TorchScript, and sherpa-onnx's export of Omnilingual ASR."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from plm.acoustic.external import ExternalModel, measure, plain_tokens, usual_boundary
from plm.errors import InputError
from plm.extras import require
from plm.text.symbols import BOUNDARY
from plm.text.token_files import read_tokens
from plm.text.tokens import BLANK, Tokens

_Network = Callable[[np.ndarray], np.ndarray]  # from (1, frames, bins) or (1, samples) to (1, frames, tokens)

PIECE_MODEL = "bpe.model"

_SUFFIXES = (".onnx", ".pt")
_MEL_BINS, _SAMPLE_RATE = 80, 16000
_YESNO_BINS, _YESNO_RATE = 23, 8000
_OMNILINGUAL = "omnilingual-asr"
_SILENCE = "SIL"  # what phone models say between words


def is_export(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _SUFFIXES


def holds_export(folder: Path) -> bool:
    """Other .pt files do not count, since a lang directory has some too."""
    return any(folder.glob("*.onnx")) or any(folder.glob("*jit*.pt"))


def find_export(path: Path) -> Path | None:
    """Return the file itself, or a folder's only export. ONNX comes first, and int8 last."""
    if path.is_file():
        return path if is_export(path) else None
    for suffix in _SUFFIXES:
        files = sorted([*path.glob(f"[!.]*{suffix}"), *path.glob(f"exp/[!.]*{suffix}")])
        files = [file for file in files if ".int8." not in file.name] or files
        files = [file for file in files if "jit" in file.name] or files  # checkpoints lie beside them
        if len(files) > 1:
            raise InputError(f"{path}: holds {files[0].name} and {files[1].name}; name the file to use")
        if files:
            return files[0]
    return None


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def check_allowed(path: Path, allow_code: bool) -> None:
    if not (is_onnx(path) or allow_code):
        raise InputError(
            f"{path}: TorchScript is a program, which can do anything that you can; "
            "add --allow-code if you trust its source, or use an ONNX export"
        )


def open_export(path: Path, *, allow_code: bool) -> ExternalModel:
    check_allowed(path, allow_code)
    tokens = export_tokens(path)
    network, bins, rate = _onnx(path) if is_onnx(path) else (_torchscript(path), _MEL_BINS, _SAMPLE_RATE)

    from plm.acoustic.features import fbank  # imports torch, which a refusal should not wait for
    from plm.acoustic.options import FeatureOptions

    def scorer(samples: np.ndarray) -> np.ndarray:
        features = fbank(samples, FeatureOptions(rate, bins)) if bins else _standardised(samples)
        try:
            return network(features.astype(np.float32)[None])[0]
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{path}: does not run as an icefall CTC export: {_cause(error)}") from error

    hop, outputs = measure(scorer, rate, str(path))
    if outputs != len(tokens):
        raise InputError(
            f"{path}: has {outputs} outputs, but {find_tokens(path)} has {len(tokens)} tokens; "
            "put the tokens.txt that it was trained with beside it"
        )
    return ExternalModel(scorer, tokens, rate, hop)


def _standardised(samples: np.ndarray) -> np.ndarray:
    """Omnilingual ASR hears the waveform, at zero mean and unit variance."""
    return (samples - samples.mean()) / np.sqrt(samples.var() + 1e-5)


def export_tokens(export: Path) -> Tokens:
    symbols = read_tokens(file := find_tokens(export), blank=0).symbols
    boundary = _SILENCE if _SILENCE in symbols and BOUNDARY not in symbols else usual_boundary(symbols)
    blank = symbols.index(BLANK) if BLANK in symbols else 0  # sherpa-onnx puts NeMo's last
    return plain_tokens(symbols, blank, boundary, str(file))


def find_piece_model(export: Path) -> Path | None:
    """Return the sentencepiece model that icefall keeps beside the tokens, if it is there."""
    path = find_tokens(export).with_name(PIECE_MODEL)
    return path if path.is_file() else None


def export_files(export: Path) -> dict[Path, Path]:
    """List the files that belong to an export, by the names that they need in a folder of their own."""
    # A large ONNX model keeps its weights in a second file.
    weights = [Path(f"{export}.data"), Path(f"{export}_data"), export.with_suffix(".weights")]
    paths = [export, find_tokens(export), *filter(Path.is_file, weights), find_piece_model(export)]
    return {Path(path.name): path for path in paths if path}


def _cause(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2][:200]


def find_tokens(export: Path) -> Path:
    """Look beside the export, and then where icefall's published models keep them."""
    if (beside := export.with_name("tokens.txt")).is_file():
        return beside
    found = list(export.absolute().parent.parent.glob("data/lang*/tokens.txt"))
    if len(found) != 1:
        raise InputError(f"{export}: needs the tokens.txt that it was trained with; copy that beside it")
    return found[0]


def _onnx(path: Path) -> tuple[_Network, int | None, int]:
    """Return the network, its mel bins (None if it hears the waveform) and its sample rate."""
    require("onnxruntime", "onnx", f"{path}: an ONNX model")
    import onnxruntime
    import torch

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()  # its own choice ignores OMP_NUM_THREADS
    options.log_severity_level = 4  # errors are raised as well
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{path}: not a whole ONNX model; copy it again ({_cause(error)})") from error
    shapes, output = {one.name: one.shape for one in session.get_inputs()}, session.get_outputs()[0].name
    metadata = session.get_modelmeta().custom_metadata_map
    rank = 2 if metadata.get("model_type") == _OMNILINGUAL else 3
    if shapes.keys() - {"x_lens"} != {"x"} or len(shapes["x"]) != rank or output == "encoder_out":
        raise InputError(
            f"{path}: maps {', '.join(list(shapes)[:3])} to {output}, not x and x_lens to log_probs; "
            "export a model that is not streaming with icefall's export-onnx-ctc.py"
        )

    def network(features: np.ndarray) -> np.ndarray:
        inputs = {"x": features, "x_lens": np.array([features.shape[1]], np.int64)}
        return session.run([output], {name: inputs[name] for name in shapes})[0]

    bins = None if rank == 2 else shapes["x"][2] if isinstance(shapes["x"][2], int) else _MEL_BINS
    stated = metadata.get("sample_rate", "")
    usual = _YESNO_RATE if bins == _YESNO_BINS else _SAMPLE_RATE
    return network, bins, int(stated) if stated.isdecimal() else usual


def _torchscript(path: Path) -> _Network:
    import torch
    from torch.jit._serialization import load  # PyTorch 2.16 still has it, but not as torch.jit.load

    from plm.training.device import best_device

    device = torch.device("cpu") if "trace" in path.name else best_device()  # a trace fixes its device
    try:
        with warnings.catch_warnings(action="ignore"):  # that TorchScript is deprecated
            module = load(path, map_location=device).eval()
    except (RuntimeError, ValueError, torch.jit.Error) as error:
        raise InputError(
            f"{path}: not TorchScript that this PyTorch runs; export the checkpoint with icefall's --jit 1"
        ) from error

    # A Zipformer's own forward is left out of its export. The Conformer's `ctc_output` is only a method.
    has_head = {"encoder", "ctc_output"} <= dict(module.named_children()).keys()

    @torch.no_grad()
    def network(features: np.ndarray) -> np.ndarray:
        inputs = torch.from_numpy(features).to(device), torch.tensor([features.shape[1]], device=device)
        with torch.jit.optimized_execution(False):  # it would compile again for each new length
            if has_head:
                output = module.ctc_output(module.encoder(*inputs)[0])
            else:  # of the Conformers, only conformer_ctc3 takes the lengths
                needed = sum(not one.has_default_value() for one in module.forward.schema.arguments[1:])
                output = module(*inputs[:needed])
        return (output[0] if isinstance(output, tuple) else output).float().cpu().numpy()

    return network
