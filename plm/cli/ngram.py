"""Count every n-gram of a text, and make modified Kneser-Ney models of the counts.

Example:
  plm ngram count bible.txt news.txt.gz --order 4 --out counts
  plm ngram arpa counts --cutoffs 0 0 1 --out first_pass.arpa.gz
  plm ngram score counts dev.txt
"""

import argparse
import logging
import math
import re
from itertools import islice
from pathlib import Path

from plm.errors import InputError
from plm.files.lines import read_lines
from plm.text.words import split_words

log = logging.getLogger(__name__)

_SCORE_BATCH = 10_000  # lines
_MIN_MEMORY = 1 << 20


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)I?B?", text.upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if size < _MIN_MEMORY:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 1M or more, such as 500M or 4G")
    return size


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def add(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        epilog = f"Example: plm ngram {name} {example}"
        return actions.add_parser(name, help=summary, description=summary, epilog=epilog)

    count = add("count", "count every n-gram into a store", "news.txt --order 4 --out counts")
    count.add_argument(
        "texts",
        nargs="+",
        metavar="TEXT",
        help="a sentence a line, maybe compressed; - for a pipe; or a store",
    )
    count.add_argument("--order", type=int, default=4, help="the longest n-gram (default: %(default)s)")
    count.add_argument("--out", required=True, metavar="STORE", help="the folder to write")
    count.add_argument("--memory", type=_size, default="1G", help="for sorting (default: %(default)s)")
    count.add_argument("--jobs", type=int, default=2, help="sorting threads (default: %(default)s)")
    count.add_argument("--skip-symbols", action="store_true", help="drop <s>, </s> and <unk> from the text")

    arpa = add("arpa", "write a model as an ARPA file", "counts --cutoffs 0 0 1 --out lm.arpa.gz")
    arpa.add_argument("model", metavar="STORE", help="a count store, or an ARPA file to write in plain form")
    arpa.add_argument(
        "--out", required=True, metavar="FILE", help="compressed if it ends in .gz, .bz2 or .xz"
    )

    score = add("score", "print each line's log10 probability", "counts dev.txt")
    score.add_argument("model", metavar="MODEL", help="a count store, an ARPA file or a compiled model")
    score.add_argument("text", metavar="TEXT", help="a sentence a line; - for a pipe")

    compile_ = add("compile", "write a model in a form that opens at once", "lm.arpa.gz --out lm")
    compile_.add_argument("model", metavar="MODEL", help="a count store or an ARPA file")
    compile_.add_argument("--out", required=True, metavar="DIR", help="the folder to write")

    for action in arpa, score, compile_:
        action.add_argument("--order", type=int, help="an order below the store's")
        action.add_argument(
            "--cutoffs",
            "--prune",
            type=int,
            nargs="+",
            metavar="N",
            help="per order, drop the n-grams seen N times or fewer; the last N serves all higher orders",
        )


def _count(args: argparse.Namespace) -> None:
    from plm.ngram.count import count_files
    from plm.ngram.model import BOS, EOS

    options = {name: getattr(args, name) for name in ("order", "memory", "jobs", "skip_symbols")}
    store = count_files(args.texts, args.out, **options)
    if empty := store.find([BOS, EOS]):
        log.info("counted %d empty lines as empty sentences, as lmplz does", empty.raw)
    sizes = ", ".join(f"{level.size:,} {k}-grams" for k, level in enumerate(store.levels, 1))
    log.info(
        "%s: %s in %s bytes", args.out, sizes, f"{sum(f.stat().st_size for f in store.path.iterdir()):,}"
    )


def _arpa(args: argparse.Namespace) -> None:
    from plm.ngram.arpa_write import write_arpa
    from plm.ngram.load import load_trie

    trie = load_trie(args.model, order=args.order, cutoffs=args.cutoffs)
    write_arpa(trie, args.out)
    log.info("%s: %s", args.out, ", ".join(f"{size:,} {k}-grams" for k, size in enumerate(trie.sizes, 1)))


def _score(args: argparse.Namespace) -> None:
    from plm.ngram.load import load_model
    from plm.ngram.model import UNK

    if args.text != "-":
        Path(args.text).stat()  # fail before a large model is loaded
    model = load_model(args.model, order=args.order, cutoffs=args.cutoffs)
    sentences = (split_words(line) for _, line in read_lines(args.text))
    lines = words = unknown = 0
    total = 0.0
    while batch := list(islice(sentences, _SCORE_BATCH)):
        scores = model.score(batch) / math.log(10)
        print("\n".join(f"{score:.6f}" for score in scores))
        total += scores.sum()
        lines += len(batch)
        words += sum(map(len, batch))
        unknown += sum(model.ids.get(word, UNK) == UNK for sentence in batch for word in sentence)
    if not lines:
        raise InputError(f"{args.text}: holds no lines to score")
    log.info(
        "%d lines, %d words, %d unknown; perplexity %.2f",
        lines,
        words,
        unknown,
        10 ** (-total / (words + lines)),
    )


def _compile(args: argparse.Namespace) -> None:
    from plm.ngram.load import load_model

    model = load_model(args.model, order=args.order, cutoffs=args.cutoffs)
    model.save(args.out)
    log.info("%s: order %d, %d words, %d states", args.out, model.order, len(model.words), model.num_states)


def run(args: argparse.Namespace) -> None:
    {"count": _count, "arpa": _arpa, "score": _score, "compile": _compile}[args.action](args)
