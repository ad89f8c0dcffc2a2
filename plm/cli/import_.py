"""Turn a speech corpus into Lhotse's recordings.jsonl.gz and supervisions.jsonl.gz.

SOURCE is an ELAN or Praat file or a folder of them, Common Voice, a Babel pack, a Kaldi data directory,
Lhotse manifests, or a folder of audio with a text file beside each recording or one list of NAME:sentence
lines. With --lang the transcripts are normalised; the text as written is always kept, in custom.raw_text.

Example: plm import recordings/ --tier 'tx@*' --lang swa --out data/manifests
"""

import argparse
from pathlib import Path

from plm.cli.orthography import add_orthography, optional_normaliser
from plm.files.guard import claim
from plm.files.signatures import COMMAND_AUDIO, MANIFEST


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a corpus's folder, or one of its files")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--transcripts",
        type=Path,
        metavar="PATH",
        help="a list of NAME:sentence lines, or a folder of text files",
    )
    parser.add_argument("--suffix", default=".txt", help="of the text files beside the audio (default: .txt)")
    parser.add_argument(
        "--speaker", default="", metavar="REGEX", help="finds the speaker in a recording's name: '^[^_]+'"
    )
    parser.add_argument(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="the ELAN or Praat tier of the transcripts; may repeat, and may hold * and ?",
    )
    parser.add_argument(
        "--run-commands",
        action="store_true",
        help="run the commands in a wav.scp that you trust, into DIR/audio",
    )
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    from plm.corpora.corpus import ReadOptions, describe
    from plm.corpora.manifests import write_manifests
    from plm.corpora.speech import read_corpus
    from plm.text.normalise import Normaliser

    for name in ("recordings", "supervisions"):
        claim(args.out / f"{name}.jsonl.gz", MANIFEST)
    options = ReadOptions(
        transcripts=args.transcripts,
        suffix=args.suffix,
        speaker=args.speaker,
        tiers=tuple(args.tier),
        command_audio=args.out / "audio" if args.run_commands else None,
    )
    claim(options.command_audio, COMMAND_AUDIO)
    corpus = read_corpus(args.source, options, optional_normaliser(args))
    write_manifests(args.out, corpus)
    print(describe(corpus.supervisions.values()), *corpus.describe_unused(), sep="\n")
    has_number = (corpus.normaliser or Normaliser("und")).has_number
    if digits := sum(has_number(record["text"]) for record in corpus.supervisions.values()):
        print(f"kept {digits} with digits, which training cannot use until they are spelt out")
