"""Run an acoustic model over audio, and write what `plm tune` and `plm decode` read.

Each input is a sound file, a folder of them, a Kaldi data directory, or Lhotse manifests. DIR gets
posteriors.npz, tokens.txt and, where there are transcripts, reference.txt. With --lang they are normalised.

Example: plm posteriors data/dev interview.wav --model exp/acoustic --out exp/posteriors
"""

import argparse
import logging
from pathlib import Path

from plm.acoustic.sources import read_sources
from plm.cli.orthography import add_orthography, optional_normaliser
from plm.errors import InputError

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="AUDIO_OR_CORPUS")
    parser.add_argument("--model", required=True, type=Path, metavar="DIR", help="an acoustic model's folder")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--jobs", type=int, default=2, help="threads that read audio (default: %(default)s)")
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    if not 1 <= args.jobs <= 256:
        raise InputError(f"--jobs {args.jobs}: give a number from 1 to 256")
    corpus = read_sources(args.inputs, optional_normaliser(args))

    from plm.acoustic.inference import export_posteriors  # imports torch, which --help should not wait for

    export_posteriors(args.model, corpus, args.out, args.jobs)
    seconds = sum(record["duration"] for record in corpus.supervisions.values())
    log.info("%s: posteriors of %d utterances, %.1f s", args.out, len(corpus.supervisions), seconds)
