"""Run an acoustic model over audio, and write what `plm tune` and `plm decode` read.

Each input is a sound file, a folder of them, a Kaldi data directory, or Lhotse manifests. DIR gets
posteriors.npz, tokens.txt and, where there are transcripts, reference.txt. With --lang they are normalised.
The model is one of ours, a Hugging Face or torchaudio CTC model, or an icefall export beside its tokens.txt.
For MMS, --lang also chooses the adapter.

Audio in a folder or corpus that cannot be read is named, the rest is done, and the exit status is 1.

Example: plm posteriors data/dev interview.wav --model exp/acoustic --out exp/posteriors
"""

import argparse
import logging
from pathlib import Path

from plm.cli.orthography import add_orthography, optional_normaliser
from plm.cli.sharding import add_shard_jobs

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="AUDIO_OR_CORPUS", help="files or folders")
    parser.add_argument(
        "--model", required=True, metavar="DIR_OR_HUB_NAME", help="a folder, hub name, .onnx or .pt"
    )
    parser.add_argument("--allow-code", action="store_true", help="run a TorchScript model that you trust")
    parser.add_argument("--bfloat16", action="store_true", help="a faster, less exact Hugging Face model")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder to write")
    add_shard_jobs(parser)
    add_orthography(parser)


def run(args: argparse.Namespace) -> int:
    from plm.acoustic.corpus_posteriors import PosteriorWork, export_posteriors
    from plm.acoustic.sources import read_sources

    adapter = args.lang
    args.lang = adapter and adapter.partition("-")[0]  # MMS has names such as srp-script_latin
    normaliser = optional_normaliser(args)
    corpus = read_sources(args.inputs, normaliser)
    lang = adapter or (normaliser.lang if normaliser else None)
    work = PosteriorWork(args.model, lang, args.allow_code, args.bfloat16)
    faults = export_posteriors(work, corpus, args.out, args.jobs)
    for fault in faults:
        log.warning("%s", fault)
    seconds = sum(record["duration"] for record in corpus.supervisions.values())
    log.info("%s: posteriors of %d utterances, %.1f s", args.out, len(corpus.supervisions), seconds)
    return 1 if faults or corpus.has_unreadable_audio else 0
