"""Train the language models of the default decoder, or score a text with the phoneme LSTM.

A text holds one normalised sentence on each line, as `plm text` prints them.

Example:
  plm lm train bible.txt transcripts.txt --lexicon lexicon.txt --out lm
  plm lm score lm held_out.txt
"""

import argparse
from dataclasses import fields

from plm.lm.folder import LmFolder
from plm.lm.options import MAX_DEFAULT_SWAP, LmOptions
from plm.lm.train import train_lm


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    summary = "train a phoneme LSTM, a word n-gram and a phone n-gram, sized from the text"
    train = actions.add_parser(
        "train",
        help=summary,
        description=summary,
        epilog="Example: plm lm train bible.txt --lexicon lexicon.txt --out lm",
    )
    train.add_argument("texts", nargs="+", metavar="TEXT", help="a normalised sentence on each line")
    train.add_argument("--lexicon", required=True, help="lines of `word phone phone ...`")
    train.add_argument("--out", required=True, metavar="LM", help="the folder to write")
    for name, kind, meaning in [
        ("units", int, "the LSTM's size, a multiple of 64; decoding cost grows with its square"),
        ("effort", float, "multiplies the length of the LSTM's training"),
        ("word_order", int, "of the word n-gram"),
        ("phone_order", int, "of the phone n-gram"),
        ("seed", int, "the same seed repeats a run"),
    ]:
        train.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=getattr(LmOptions, name),
            metavar="N" if kind is int else "X",
            help=f"{meaning} (default: %(default)s)",
        )
    train.add_argument(
        "--swap",
        type=float,
        metavar="SHARE",
        help="of the words that the LSTM sees replaced by lexicon words which the text lacks "
        f"(default: the number of those words over the text's length, at most {MAX_DEFAULT_SWAP})",
    )

    summary = "print the phoneme LSTM's perplexity on a text"
    score = actions.add_parser(
        "score", help=summary, description=summary, epilog="Example: plm lm score lm held_out.txt"
    )
    score.add_argument("lm", metavar="LM", help="a folder from `plm lm train`")
    score.add_argument("text", metavar="TEXT", help="a normalised sentence on each line")
    score.add_argument("--lexicon", help="pronounces the text (default: the one that LM was trained with)")


def run(args: argparse.Namespace) -> None:
    if args.action == "train":
        options = LmOptions(**{field.name: getattr(args, field.name) for field in fields(LmOptions)})
        train_lm(args.texts, args.lexicon, args.out, options)
    else:
        lm = LmFolder(args.lm)

        from plm.lm.score import phone_perplexity  # imports torch

        print(f"phone perplexity {phone_perplexity(lm, args.text, args.lexicon):.2f}")
