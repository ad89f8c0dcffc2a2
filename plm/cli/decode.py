"""Turn a CTC model's posteriors, logits or probabilities into words.

An utterance that cannot be decoded is named, the rest are written, and the exit status is 1.

Example:
  plm decode test.npz --tokens tokens.txt --lexicon lexicon.txt --lm lm --settings settings.json --out hyp.txt
"""

import argparse
import sys

from plm.cli.decoding import add_decoder_options, open_decoder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("posteriors", metavar="POSTERIORS.npz", help="one (frames, tokens) array per id")
    add_decoder_options(parser)
    parser.add_argument("--out", required=True, metavar="HYP", help="the words, as a Kaldi text file")
    parser.add_argument("--lattices", metavar="FILE", help="write the lattices too")


def run(args: argparse.Namespace) -> int:
    from plm.pipeline.batch import decode_file

    with open_decoder(args) as decoder:
        report = decode_file(decoder, args.posteriors, args.out, lattices=args.lattices, jobs=args.jobs)
    for cause in report.failed.values():
        print(f"plm decode: {cause}", file=sys.stderr)
    print(f"decoded {report.audio_seconds:.2f} s in {report.search_seconds:.4f} s", file=sys.stderr)
    return 1 if report.failed else 0
