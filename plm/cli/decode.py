"""Turn a CTC model's posteriors, logits or probabilities into words.

An utterance that cannot be decoded is named, the rest are written, and the exit status is 1.

Example:
  plm decode test.npz --tokens tokens.txt --lexicon lexicon.txt --lm lm --settings tuned.json --out hyp.txt
"""

import argparse
import sys
from pathlib import Path

from plm.cli.decoder_options import (
    add_decoder_options,
    add_jobs_option,
    add_word_options,
    call_time_words,
    open_decoder,
)
from plm.cli.writing_system import add_writing_system
from plm.errors import InputError
from plm.files import signatures
from plm.files.guard import claim, expect_ids


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("posteriors", metavar="POSTERIORS.npz", help="one (frames, tokens) array per id")
    add_decoder_options(parser)
    add_jobs_option(parser)
    add_word_options(parser)
    add("--out", required=True, metavar="HYP", help="the words, as a Kaldi text file")
    add("--lattices", metavar="FILE", help="write the lattices too")
    add("--ctm", metavar="FILE", help="write each word's times and confidence")
    add("--json", metavar="FILE", help="write the same as JSON lines, with pronunciations and n-best lists")
    add("--nbest", type=int, default=0, metavar="N", help="different texts per utterance in --json")
    add(
        "--unlisted-words",
        metavar="FILE",
        help="write the words heard but not in the lexicon: a ranked table, or LIFT for a .lift",
    )
    add_writing_system(parser, "qaa")


def run(args: argparse.Namespace) -> int:
    from plm.acoustic.posteriors import read_posteriors
    from plm.pipeline.batch import decode_file
    from plm.pipeline.outputs import Ctm, JsonLines, Output, UnlistedWords

    if args.nbest < 0:
        raise InputError(f"--nbest must be 0 or more, not {args.nbest}")
    if args.nbest and not args.json:
        raise InputError("--nbest needs --json FILE, where the lists are written")
    claim(args.out, signatures.TRANSCRIPTS)
    claim(args.lattices, signatures.LATTICES)
    claim(args.ctm, signatures.CTM)
    claim(args.json, signatures.JSON_LINES)
    claim(args.unlisted_words, signatures.UNLISTED_WORDS)
    words = call_time_words(args)
    with open_decoder(args) as decoder:
        expect_ids(args.out, set(read_posteriors(args.posteriors)))
        outputs: list[Output] = []
        if args.ctm:
            outputs.append(Ctm(args.ctm))
        if args.json:
            outputs.append(JsonLines(args.json, args.nbest))
        if args.unlisted_words:
            outputs.append(
                UnlistedWords(
                    args.unlisted_words, {*(decoder.lexicon or ()), *words["new_words"]}, args.writing_system
                )
            )
        report = decode_file(
            decoder,
            args.posteriors,
            args.out,
            lattices=args.lattices,
            jobs=args.jobs,
            outputs=outputs,
            sources=[Path(name) for name in (args.tokens, args.lexicon, args.lm, args.graph) if name],
            **words,
        )
    for cause in report.failed.values():
        print(f"plm decode: {cause}", file=sys.stderr)
    print(f"decoded {report.audio_seconds:.2f} s in {report.search_seconds:.4f} s", file=sys.stderr)
    return 1 if report.failed else 0
