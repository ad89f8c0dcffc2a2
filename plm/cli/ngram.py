"""Count every n-gram of a text, and make Kneser-Ney, Witten-Bell or Katz models of the counts.

Example:
  plm ngram count bible.txt news.txt.gz --order 4 --out counts
  plm ngram arpa counts --cutoffs 0 0 1 --out first_pass.arpa.gz
  plm ngram score counts dev.txt --smoothing wb
  plm ngram mix bible_counts news_counts --dev dev.txt --out mixed.json
"""

import argparse
import logging
import math
import re
from contextlib import ExitStack
from pathlib import Path

from plm.annotations.names import ANNOTATED, format_of, uncompressed
from plm.cli.actions import Actions
from plm.files.guard import claim, claim_folder
from plm.files.reads import note_read
from plm.files.signatures import ARPA, MIXTURE
from plm.ngram.options import ANY_LM, SMOOTHINGS, ModelOptions

log = logging.getLogger(__name__)

_MIN_MEMORY = 1 << 20
_MANY_LINES = 20


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)I?B?", text.upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if size < _MIN_MEMORY:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 1M or more, such as 500M or 4G")
    return size


def configure(parser: argparse.ArgumentParser) -> None:
    add = Actions(parser)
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

    info = add("info", "print a store's n-grams and singletons per order", "counts")
    info.add_argument("store", metavar="STORE", help="a count store, or an LM folder")
    info.add_argument("--verify", action="store_true", help="also compare every file with its checksum")

    arpa = add("arpa", "write a model as an ARPA file", "counts --cutoffs 0 0 1 --out lm.arpa.gz")
    arpa.add_argument("model", metavar="MODEL", help=f"{ANY_LM} (that with --only)")
    arpa.add_argument("--only", metavar="TEXT", help="write just the mini-LM that scores this text")
    arpa.add_argument(
        "--out", required=True, metavar="FILE", help="compressed if it ends in .gz, .bz2 or .xz"
    )

    score = add("score", "print each line's log10 probability", "counts dev.txt")
    score.add_argument("model", metavar="MODEL", help=ANY_LM)
    score.add_argument("text", metavar="TEXT", help="a sentence a line; - for a pipe")

    compile_ = add("compile", "write a model in a form that opens quickly", "lm.arpa.gz --out lm")
    compile_.add_argument("model", metavar="MODEL", help="any LM but a KenLM binary")
    compile_.add_argument("--out", required=True, metavar="DIR", help="the folder to write")

    mix = add("mix", "interpolate models", "bible_counts news_counts --dev dev.txt --out mixed.json")
    mix.add_argument("models", nargs="+", metavar="MODEL", help=f"each is {ANY_LM}")
    mix.add_argument("--out", required=True, metavar="FILE", help="the mixture: a small file that names them")
    weights = mix.add_mutually_exclusive_group(required=True)
    weights.add_argument("--dev", metavar="TEXT", help="held-out text to fit the weights on")
    weights.add_argument("--weights", type=float, nargs="+", metavar="W", help="one per model")

    for action in arpa, score, compile_, mix:
        action.add_argument(
            "--smoothing",
            choices=SMOOTHINGS,
            default="kn",
            help="modified Kneser-Ney, Witten-Bell or Katz (default: %(default)s)",
        )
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
    from plm.ngram.kinds import find_lm
    from plm.ngram.model import BOS, EOS
    from plm.ngram.store import DESCRIPTION_FILE

    options = {name: getattr(args, name) for name in ("order", "memory", "jobs", "skip_symbols")}
    texts = [find_lm(text).counts() if Path(text).is_dir() else text for text in args.texts]
    for text in texts:  # a store may be added to, but no text inside it replaced
        note_read(text)
    in_place = any(Path(text).resolve() == Path(args.out).resolve() for text in texts)
    claim_folder(args.out, marker=DESCRIPTION_FILE, in_place=in_place)
    store = count_files(texts, args.out, **options)
    if empty := store.find([BOS, EOS]):
        log.info("counted %d empty lines as empty sentences, as lmplz does", empty.raw)
    if (lines := store.find([BOS])) and _MANY_LINES <= lines.raw == len(lines.successors):
        log.warning(
            "no two lines begin alike; if they begin with utterance ids, remove those: cut -d' ' -f2-"
        )
    sizes = ", ".join(f"{level.size:,} {k}-grams" for k, level in enumerate(store.levels, 1))
    log.info(
        "%s: %s in %s bytes", args.out, sizes, f"{sum(f.stat().st_size for f in store.path.iterdir()):,}"
    )


def _info(args: argparse.Namespace) -> None:
    from plm.ngram.kinds import find_lm
    from plm.ngram.store import CountStore
    from plm.ngram.tally import RAW

    store = CountStore(find_lm(args.store).counts())
    if args.verify:
        store.verify()
    print("order\tn-grams\tseen once")
    for k, level in enumerate(store.levels, 1):
        print(f"{k}\t{level.size}\t{level.counts_of_counts(RAW)[1]}")


def _options(args: argparse.Namespace) -> ModelOptions:
    return ModelOptions(args.smoothing, args.order, args.cutoffs)


def _arpa(args: argparse.Namespace) -> None:
    from plm.ngram.arpa_write import write_arpa
    from plm.ngram.evaluate import sentence_batches
    from plm.ngram.load import load_trie
    from plm.ngram.mini import Source, text_ngrams

    claim(args.out, ARPA)
    if args.only:
        sentences = [sentence for batch in sentence_batches(args.only) for sentence in batch]
        source = Source(args.model, _options(args))
        trie = source.trie(*text_ngrams(sentences, source.order))
    else:
        trie = load_trie(args.model, **vars(_options(args)))
    write_arpa(trie, args.out)
    log.info("%s: %s", args.out, ", ".join(f"{size:,} {k}-grams" for k, size in enumerate(trie.sizes, 1)))


def _score(args: argparse.Namespace) -> None:
    from plm.ngram.evaluate import Report, score_words, sentence_batches
    from plm.ngram.mini import Source

    if args.text != "-":
        Path(args.text).stat()  # fail before a large model is loaded
    source = Source(args.model, _options(args))
    report = Report(source.order)
    for batch in sentence_batches(args.text):
        scores = score_words(source, batch)
        print("\n".join(f"{score:.6f}" for score in scores.by_sentence() / math.log(10)))
        report.add(scores)
    log.info("%s", report)


def _mix(args: argparse.Namespace) -> None:
    from plm.ngram.fit_mixture import mix_models

    claim(args.out, MIXTURE)
    parts = mix_models(args.models, args.out, _options(args), weights=args.weights, dev=args.dev)
    log.info("%s: %s", args.out, ", ".join(f"{part.weight:.4f} {part.path}" for part in parts))


def _compile(args: argparse.Namespace) -> None:
    from plm.ngram.load import load_model
    from plm.ngram.model import DESCRIPTION_FILE

    claim_folder(args.out, marker=DESCRIPTION_FILE)
    model = load_model(args.model, **vars(_options(args)))
    model.save(args.out)
    log.info("%s: order %d, %d words, %d states", args.out, model.order, len(model.words), model.num_states)


def run(args: argparse.Namespace) -> None:
    actions = {
        "count": _count,
        "info": _info,
        "arpa": _arpa,
        "score": _score,
        "mix": _mix,
        "compile": _compile,
    }
    with ExitStack() as stack:
        for name in vars(args).keys() & {"text", "only", "dev"}:
            setattr(args, name, getattr(args, name) and _as_lines(getattr(args, name), stack))
        if "texts" in args:
            args.texts = [_as_lines(text, stack) for text in args.texts]
        actions[args.action](args)


def _as_lines(text: str, stack: ExitStack) -> str:
    """Return the name of a file with a sentence on each line, in place of an ELAN, Praat or FLEx file's."""
    if format_of(uncompressed(Path(text))) not in ANNOTATED:
        return text
    from plm.corpora.text_sources import normalised_lines
    from plm.files.temporary import scratch_folder

    lines = stack.enter_context(scratch_folder()) / Path(text).stem.replace(".", "-")
    lines.write_text("".join(f"{line}\n" for line in normalised_lines(text)), encoding="utf-8")
    return str(lines)
