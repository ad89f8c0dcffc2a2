"""Train, adapt, score and sample the language models of the default decoder.

A text holds one normalised sentence on each line, as `plm text` prints them. Each of several texts gets a
weight: put first the one that is most like the speech, or give --dev.

Example:
  plm lm train transcripts.txt bible.txt --lexicon lexicon.txt --out lm
  plm lm multilingual --language tur tur.lex tur.txt --language zul zul.lex zul.txt --out many
  plm lm train little.txt --lexicon lexicon.txt --init many --out lm
  plm lm score lm held_out.txt
"""

import argparse
from dataclasses import fields

from plm.cli.actions import Actions
from plm.errors import InputError
from plm.lm.options import MAX_DEFAULT_SWAP, PRESETS, LmOptions

_TEXT = "a normalised sentence on each line"
_LM = "a folder from `plm lm train`, a model folder, or a language's folder in a multilingual model"


def configure(parser: argparse.ArgumentParser) -> None:
    action = Actions(parser)
    train = action(
        "train",
        "train a phoneme LSTM, a word n-gram and a phone n-gram, sized from the text",
        "bible.txt --lexicon lexicon.txt --out lm",
    )
    train.add_argument("texts", nargs="+", metavar="TEXT", help=_TEXT)
    units = train.add_mutually_exclusive_group(required=True)
    units.add_argument("--lexicon", help="lines of `word phone phone ...`")
    units.add_argument(
        "--letters", action="store_true", help="a character LM: letters take the phones' place"
    )
    units.add_argument("--tokens", metavar="MODEL", help="the same, in the letters or bytes of its tokens")
    train.add_argument("--ipa", metavar="TABLE", help="with --init: lines of `letter,ipa`, for other symbols")
    train.add_argument(
        "--dev", metavar="TEXT", help="held out: weigh the texts on it, keep the best LSTM, and stop early"
    )
    _add_training(train)

    many = action(
        "multilingual",
        "train one phoneme LSTM on several languages; LM/NAME then serves every decoder",
        "--language tur tur.lex tur.txt --language zul zul.lex zul.txt --out many",
    )
    many.add_argument(
        "--language",
        action="append",
        nargs="+",
        required=True,
        metavar=("NAME LEXICON TEXT", "TEXT"),
        help="once for each language; the lexicons share IPA",
    )
    many.add_argument(
        "--dev", action="append", nargs=2, default=[], metavar=("NAME", "TEXT"), help="a held-out text"
    )
    _add_training(many)

    score = action("score", "print the phoneme LSTM's perplexity on a text", "lm held_out.txt")
    score.add_argument("lm", metavar="LM", help=_LM)
    score.add_argument("text", metavar="TEXT", help=_TEXT)
    score.add_argument("--lexicon", help="pronounces the text (default: the one that LM was trained with)")
    score.add_argument("--per", choices=("phone", "word"), default="phone", help="(default: %(default)s)")

    sample = action("sample", "print sentences drawn from the phoneme LSTM, in its phones", "lm --count 5")
    sample.add_argument("lm", metavar="LM", help=_LM)
    sample.add_argument("--count", type=int, default=10, metavar="N", help="(default: %(default)s)")
    sample.add_argument("--temperature", type=float, default=1.0, metavar="X", help="below 1 is more usual")
    sample.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed repeats a sample")


def _add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="LM", help="the folder to write")
    parser.add_argument("--init", metavar="LM", help="adapt this model, of one other language or of several")
    size = parser.add_mutually_exclusive_group()
    sizes = " or ".join(f"{name} ({units} units)" for name, units in PRESETS.items())
    size.add_argument("--preset", choices=PRESETS, help=f"a published size: {sizes}; small by default")
    size.add_argument("--units", type=int, metavar="N", help="a multiple of 64; decoding costs its square")
    for name, kind, meaning in [
        ("effort", float, "multiplies the length of the LSTM's training (default: %(default)s)"),
        ("passes", float, "over the text (default: from its size)"),
        ("max_symbols", int, "train on no more symbols than this"),
        ("word_order", int, "of the word n-gram (default: %(default)s)"),
        ("phone_order", int, "of the phone n-gram (default: %(default)s)"),
        ("seed", int, "the same seed repeats a run (default: %(default)s)"),
    ]:
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=kind,
            default=getattr(LmOptions, name),
            metavar="N" if kind is int else "X",
            help=meaning,
        )
    parser.add_argument(
        "--swap",
        type=float,
        metavar="SHARE",
        help="of the words that the LSTM sees replaced by lexicon words which the text lacks "
        f"(default: the number of those words over the text's length, at most {MAX_DEFAULT_SWAP})",
    )


def run(args: argparse.Namespace) -> None:
    {"train": _train, "multilingual": _multilingual, "score": _score, "sample": _sample}[args.action](args)


def _options(args: argparse.Namespace) -> LmOptions:
    values = {field.name: getattr(args, field.name) for field in fields(LmOptions)}
    return LmOptions(**values | {"units": PRESETS.get(args.preset, args.units)})


def _train(args: argparse.Namespace) -> None:
    from plm.acoustic.loading import open_tokens
    from plm.lm.train import train_lm

    tokens = open_tokens(args.tokens) if args.tokens else None
    start = {"init": args.init, "ipa": args.ipa}
    train_lm(args.texts, args.lexicon, args.out, _options(args), dev=args.dev, tokens=tokens, **start)


def _multilingual(args: argparse.Namespace) -> None:
    from plm.lm.multilingual import Language, train_multilingual

    devs = dict(args.dev)
    for given in args.language:
        if len(given) < 3:
            raise InputError(
                f"--language {' '.join(given)}: expected a name, a lexicon and at least one text"
            )
    languages = [Language(name, texts, lexicon, devs.get(name)) for name, lexicon, *texts in args.language]
    if unknown := devs.keys() - {language.name for language in languages}:
        raise InputError(f"--dev {min(unknown)}: no --language has that name")
    train_multilingual(languages, args.out, _options(args), init=args.init)


def _score(args: argparse.Namespace) -> None:
    from plm.lm.folder import LmFolder

    lm = LmFolder(args.lm)

    from plm.lm.score import perplexity  # imports torch

    found = perplexity(lm, args.text, args.lexicon)
    print(f"{args.per} perplexity {found.per_phone if args.per == 'phone' else found.per_word:.2f}")


def _sample(args: argparse.Namespace) -> None:
    from plm.lm.folder import LmFolder

    weights = LmFolder(args.lm).lstm()

    from plm.lm.sample import sample  # imports torch

    for sentence in sample(weights, args.count, temperature=args.temperature, seed=args.seed):
        print(*map("".join, sentence))
