"""Find the times of words and phones in audio whose text is known, and cut it into training utterances.

SOURCE is a recording, a folder of recordings with NAME.txt beside each, a folder of Bible chapters, or any
corpus that `plm import` reads. DIR gets a corpus of the good utterances, a list of the others, and each
recording's times. A recording that cannot be done is named, the rest are done, and the exit status is 1.

Examples:
  plm align story.wav --text story.txt --model exp/model --format textgrid --out aligned
  plm align chapters/ --bible bible.zip --model exp/model --out data/bible
"""

import argparse
import sys
from pathlib import Path

from plm.aligning.options import UNKNOWN_LANGUAGE, AlignOptions
from plm.annotations.names import SUFFIXES
from plm.cli.columns import add_column
from plm.cli.orthography import add_orthography, normaliser_from
from plm.cli.sharding import add_shard_jobs

_OPTIONS = {
    "max_seconds": "the longest utterance",
    "max_doubt": "drop an utterance with more; inf keeps all that are found",
    "margin": "the most seconds of silence at each end of an utterance",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a recording, a folder of them, or a corpus")
    add("--model", required=True, metavar="DIR_OR_HUB_NAME", help="a model folder, or any acoustic model")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder to write")
    add("--text", type=Path, metavar="FILE", help="the text of one recording")
    add("--bible", type=Path, metavar="FILE_OR_DIR", help="the Bible whose chapters the recordings are")
    add("--chapters", type=Path, metavar="FILE", help="rows like track1.mp3,MAT,5, if the names do not say")
    add("--lexicon", type=Path, metavar="FILE", help="pronunciations in place of the model's own")
    add(
        "--format",
        action="append",
        type=str.lower,
        choices=list(SUFFIXES),
        help="of the times; may repeat (default: json)",
    )
    for name, meaning in _OPTIONS.items():
        option, default = f"--{name.replace('_', '-')}", getattr(AlignOptions, name)
        add(option, type=float, default=default, metavar="N", help=f"{meaning} (default: %(default)g)")
    add("--suffix", default=".txt", help="of the text files beside the audio (default: .txt)")
    add("--transcripts", type=Path, metavar="FILE", help="a list of NAME:sentence lines")
    add("--tier", action="append", default=[], metavar="NAME", help="the ELAN or Praat tier of the text")
    add("--speaker", default="", metavar="REGEX", help="finds the speaker in a recording's name")
    add("--force", action="store_true", help="replace an earlier alignment in DIR")
    add("--allow-code", action="store_true", help="run a TorchScript model that you trust")
    add_shard_jobs(parser)
    add_column(parser)
    add_orthography(parser)


def run(args: argparse.Namespace) -> int:
    from plm.aligning.batch import AlignWork, align_all, check_output
    from plm.aligning.inputs import fit_to_material, read_material
    from plm.corpora.columns import Wanted
    from plm.corpora.corpus import ReadOptions
    from plm.files.model_folder import is_model_folder
    from plm.files.shared_model import is_shared_model
    from plm.text.normalise import Normaliser

    options = AlignOptions(**{name: getattr(args, name) for name in _OPTIONS})
    files = {name: getattr(args, name) for name in ("text", "bible", "chapters")}
    check_output(args.out, force=args.force)
    reading = ReadOptions(args.transcripts, args.suffix, args.speaker, tiers=tuple(args.tier))
    # --lang alone leaves a model folder its own orthography.
    spelt = any(
        (args.orthography, args.marks, args.strip_accents, args.replace, args.respell, args.word_list)
    )
    normaliser = normaliser_from(args) if spelt else None
    wanted = Wanted(normaliser.lang if normaliser else args.lang or "", args.column)
    material = read_material(args.source, **files, options=reading, orthography=normaliser, wanted=wanted)
    if normaliser or not (is_model_folder(args.model) or is_shared_model(args.model)):
        normaliser = fit_to_material(normaliser or Normaliser(args.lang or UNKNOWN_LANGUAGE), material)
    work = AlignWork(
        args.model,
        lexicon=args.lexicon,
        lang=args.lang,
        normaliser=normaliser,
        options=options,
        allow_code=args.allow_code,
    )
    outcome = align_all(work, material, args.out, args.format or ["json"], args.jobs)
    print(*outcome.describe(), sep="\n")
    for fault in outcome.faults:
        print(f"plm align: {fault}", file=sys.stderr)
    return 1 if outcome.faults else 0
