"""Find the speech in recordings of any length, and write its words with their times and confidences.

Results go to standard output, or with --out to one file or a folder of them. No file is replaced without
--force. A recording that cannot be done is named, the rest are done, and the exit status is 1.

Examples:
  plm transcribe story.wav --model exp/model
  plm transcribe recordings/ --model exp/model --format eaf --out transcripts/ --jobs 4
  plm transcribe story.wav --model exp/model --add-to story.eaf
  plm transcribe --fill story.eaf --tier "tx@*" --model exp/model
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from plm.annotations.names import SUFFIXES, WITH_TIERS, format_of, uncompressed
from plm.cli.decoder_options import add_word_options, call_time_words
from plm.cli.sharding import add_shard_jobs
from plm.cli.writing_system import add_writing_system
from plm.errors import InputError

if TYPE_CHECKING:
    from plm.pipeline.filling import FillRun
    from plm.pipeline.recordings import TranscriptionRun


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("audio", nargs="*", type=Path, metavar="AUDIO", help="sound or video files, or folders of them")
    add(
        "--model",
        required=True,
        metavar="DIR_OR_HUB_NAME",
        help="a model folder, a shared model or any acoustic model",
    )
    add("--lang", metavar="ISO3", help="the adapter of a model that has one for each language, such as MMS")
    add("--lm", help="a language model in place of the model's own")
    add("--lexicon", metavar="L", help="a lexicon in place of the model's own, or the LM folder's")
    add("--settings", help="a file from `plm tune`, in place of the model's own")
    add("--method", metavar="M", help="fused, targeted, open, wfst, graph or greedy (default: the model's)")
    add("--allow-code", action="store_true", help="run a TorchScript model that you trust")
    add_word_options(parser)
    add("--plain", action="store_true", help="write normalised words, without capitals or punctuation")
    add("--format", type=str.lower, metavar="F", help=f"{', '.join(SUFFIXES)} (default: text)")
    add("--out", type=Path, metavar="FILE_OR_DIR", help="a file, if it has a format's suffix, or a folder")
    add("--force", action="store_true", help="replace files that exist")
    add("--add-to", type=Path, metavar="EAF_OR_DIR", help="add the transcript to existing ELAN files")
    add(
        "--fill",
        nargs="*",
        action="extend",
        type=Path,
        metavar="FILE_OR_DIR",
        help="write into the empty annotations of ELAN or Praat files, with no need for AUDIO",
    )
    add(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="the new tier's name (default: plm); with --fill, a name or pattern of your tiers; repeats",
    )
    add_writing_system(parser, "the model's language")
    add("--speakers", type=_speakers, metavar="N", help="tell the speakers apart: auto, or their number")
    add("--channel", type=int, metavar="N", help="one channel, from 0 (default: all)")
    add("--pause", type=float, metavar="S", help="a pause of this many seconds ends a segment (default: 0.7)")
    add("--longest", type=float, metavar="S", help="no segment lasts more seconds (default: 8)")
    add_shard_jobs(parser)


def _speakers(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


def run(args: argparse.Namespace) -> int:
    from plm.audio.speech_detection import SpeechOptions
    from plm.pipeline.recordings import TranscribeWork

    lengths = {name: value for name in ("pause", "longest") if (value := getattr(args, name)) is not None}
    speech = SpeechOptions(**lengths)
    batch = _transcribing(args) if args.fill is None else _filling(args)
    try:
        if batch:
            names = "lang", "lm", "lexicon", "settings", "method", "allow_code", "plain", "speakers"
            parts = {name: getattr(args, name) for name in names} | call_time_words(args)
            batch.run(TranscribeWork(args.model, parts, speech, args.channel), args.jobs)
    finally:
        for fault in batch.faults:
            print(f"plm transcribe: {fault}", file=sys.stderr)
    return 1 if batch.faults else 0


def _transcribing(args: argparse.Namespace) -> "TranscriptionRun":
    from plm.pipeline.recordings import OutputOptions, TranscriptionRun

    if not args.audio:
        raise InputError("name a recording as AUDIO, or an ELAN or Praat file with --fill")
    tier = args.tier[-1] if args.tier else OutputOptions.tier
    return TranscriptionRun(
        args.audio, OutputOptions(args.format, args.out, args.add_to, tier, args.force, args.writing_system)
    )


def _filling(args: argparse.Namespace) -> "FillRun":
    """Recordings and annotation files are told apart by their suffixes, wherever they were named."""
    from plm.audio.files import is_audio
    from plm.pipeline.filling import FillRun

    for name in ("add_to", "format", "speakers"):
        if getattr(args, name) is not None:
            raise InputError(f"--fill writes into your own tiers, so it takes no --{name.replace('_', '-')}")
    files = [one for one in args.fill if not is_audio(one)]
    files += (one for one in args.audio if format_of(uncompressed(one)) in WITH_TIERS)
    audio = [one for one in (*args.audio, *args.fill) if one not in files]
    if not files:
        raise InputError("name the ELAN or Praat files to fill, or their folder, after --fill")
    return FillRun(files, args.tier, audio, args.out, force=args.force)
