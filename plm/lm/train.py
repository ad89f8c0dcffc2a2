"""From text and a lexicon to a folder with every language model that the decoders need."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from plm.errors import InputError
from plm.files.atomic import atomic_folder, link_or_copy
from plm.files.edits import discard_checkpoint
from plm.files.guard import claim_folder
from plm.lexicon.entries import write_lexicon
from plm.lm import folder
from plm.lm.adapt import start_from
from plm.lm.corpus import LmData, pronounce
from plm.lm.course import make_course
from plm.lm.options import LmOptions
from plm.lm.plan import REVISION
from plm.lm.sources import Sources, Weights, weigh
from plm.lm.text import pooled, read_word_text, read_word_texts
from plm.lm.weights import LstmWeights, write_weights
from plm.ngram.array_files import WORDS_FILE
from plm.ngram.count import count_sentences
from plm.ngram.kinds import WORD_COUNTS, WORD_MODEL
from plm.ngram.load import load_model, load_trie
from plm.ngram.model import BackoffModel
from plm.ngram.trie import Trie
from plm.text.tokens import Tokens
from plm.training.distributed import on_main

log = logging.getLogger(__name__)


def train_lm(
    texts: Sequence[str | Path],
    lexicon: str | Path | None,
    out: str | Path,
    options: LmOptions | None = None,
    *,
    init: str | Path | None = None,
    ipa: str | Path | None = None,
    dev: str | Path | None = None,
    dev_lexicon: str | Path | None = None,
    weigh_on: str | Path | None = None,
    always_adapt: bool = False,
    counts: Path | None = None,
    tokens: Tokens | None = None,
) -> folder.LmFolder:
    """Train the LSTM and the n-grams into the folder `out`.

    `texts` hold a normalised sentence a line, and each gets a weight. The weights are fitted to the held-out
    text `weigh_on` or `dev`, or else as `plm.lm.sources.weigh` says. With no lexicon, it models letters:
    those of an acoustic model's `tokens`, if they are given.

    `init` is a model to adapt, and `ipa` a table that says how the lexicon's symbols sound. It is used only
    as far as it helps, unless `always_adapt` asks for its LSTM to be adapted in full, with no comparison.
    With `dev`, training keeps its best weights and stops early. A killed run resumes from checkpoints
    beside `out`. `counts` is what `count_lm` made of the same texts, lexicon and options.
    """
    checkpoint, options = check_output(out), options or LmOptions()
    if ipa and not init:
        raise InputError(f"{ipa}: a letter-to-IPA table only serves to adapt a model; name one with --init")
    base, _ = read_init(init, options)
    base_words = load_trie(init) if init and not (always_adapt or folder.languages(init)) else None
    sources = _read_sources(texts, options, weigh_on or dev, base_words)
    corpus = pronounce(pooled(sources.kept), lexicon, dev=dev, dev_lexicon=dev_lexicon, tokens=tokens)
    start = base and start_from(base, corpus.distinct.symbols, corpus.distinct.symbol_counts(), ipa)

    from plm.lm.learn import Learner  # torch is slow to import, so bad input is refused first

    learner, course = Learner(options, checkpoint, corpus.dev), make_course(sources, corpus)
    learnt = learner.best_of(course, start) if start and not always_adapt else learner.train(course, start)
    facts = {"training": asdict(learnt.plan), "history": [*map(asdict, learnt.history)]}
    if init:
        options = replace(options, units=learnt.weights.units)
    return _save(out, sources, corpus, learnt.weights, options, counts, facts, learner.checkpoints)


def extend_lm(
    lm: str | Path,
    texts: Sequence[str | Path],
    more: Sequence[str | Path],
    lexicon: str | Path | None,
    out: str | Path,
) -> folder.LmFolder:
    """Write `lm`, which was trained on `texts` with no `init`, with the sentences of `more` learnt too.

    They join the first text that has a weight. The n-grams are counted again under the same weights, and the
    LSTM goes on for a few passes. `lexicon` may have new words and phones.
    """
    checkpoint, old = check_output(out), folder.LmFolder(lm)
    options, read = LmOptions(**old.description["options"]), read_word_texts([*texts, *more])
    if stored := old.source_weights:
        own, weights = read[: len(texts)], Weights(**stored)
    else:
        own, weights = [pooled(read[: len(texts)])], Weights()
    first = np.flatnonzero(weights.sources)[0]
    own[first] = pooled([own[first], *read[len(texts) :]])
    sources = Sources(own, weights)
    corpus = pronounce(pooled(sources.kept), lexicon)

    from plm.lm.learn import Learner

    learner = Learner(options, checkpoint)
    learnt = learner.settle(make_course(sources, corpus), _moved(old, corpus), REVISION)
    return _save(out, sources, corpus, learnt.weights, options, None, _record(old), learner.checkpoints)


def continue_lm(
    lm: str | Path,
    texts: Sequence[str | Path],
    lexicon: str | Path,
    out: str | Path,
    options: LmOptions,
    *,
    dev: str | Path | None = None,
    dev_lexicon: str | Path | None = None,
    weigh_on: str | Path | None = None,
    counts: Path | None = None,
    learns: bool = True,
) -> folder.LmFolder:
    """Do as `train_lm` does, for texts that have changed a little since `lm` learnt them.

    The n-grams and the texts' weights are made anew. If it `learns`, the LSTM goes on for a few passes, and
    keeps as much of the change as helps on `dev`.
    """
    checkpoint, old = check_output(out), folder.LmFolder(lm)
    sources = _read_sources(texts, options, weigh_on)
    corpus = pronounce(pooled(sources.kept), lexicon, dev=dev, dev_lexicon=dev_lexicon)

    from plm.lm.learn import Learner

    learner, weights = Learner(options, checkpoint), _moved(old, corpus)
    if learns:
        weights = learner.go_on(make_course(sources, corpus), weights, corpus.dev).weights
    return _save(out, sources, corpus, weights, options, counts, _record(old), learner.checkpoints)


def _moved(old: folder.LmFolder, corpus: LmData) -> LstmWeights:
    """Return the LSTM with the corpus's phones."""
    weights, text = old.lstm(), corpus.distinct
    return (
        weights
        if weights.symbols == text.symbols
        else start_from(weights, text.symbols, text.symbol_counts())
    )


def _record(old: folder.LmFolder) -> dict[str, Any]:
    return {name: value for name, value in old.description.items() if name in ("training", "history")}


def _read_sources(
    texts: Sequence[str | Path], options: LmOptions, held_out: str | Path | None, base: Trie | None = None
) -> Sources:
    read = read_word_texts(texts)
    if len(read) == 1 and not base:
        return Sources(read)
    return weigh(read, options.word_order, read_word_text([held_out]) if held_out else None, base)


def _save(
    out: str | Path,
    sources: Sources,
    corpus: LmData,
    weights: LstmWeights,
    options: LmOptions,
    counts: Path | None,
    facts: dict[str, Any],
    checkpoints: Iterable[Path],
) -> folder.LmFolder:
    if len(sources.weights.sources) > 1:
        facts = facts | {"source_weights": asdict(sources.weights)}

    def save() -> None:
        word_model = sources.word_model(options.word_order) if sources.is_mixed else None
        with atomic_folder(out, marker=folder.DESCRIPTION) as aside:
            write_models(aside, corpus, weights, options, counts, word_model, **facts)
        for checkpoint in checkpoints:
            discard_checkpoint(checkpoint)

    on_main(save)
    return folder.LmFolder(out)


def check_output(out: str | Path) -> Path:
    """Refuse an output that would cost the user a file. Return where the run's checkpoint goes."""
    claim_folder(out, marker=folder.DESCRIPTION)
    target = Path(out).resolve()
    return target.with_name(f".{target.name}.checkpoint")


def read_init(init: str | Path | None, options: LmOptions) -> tuple[LstmWeights | None, LmOptions]:
    """Return the weights to adapt, if any, and the options with those weights' number of units."""
    if not init:
        return None, options
    source = folder.shared_weights(init)
    if options.units not in (None, source.units):
        raise InputError(f"{init}: has {source.units} units, which adapting keeps; leave out the size")
    return source, replace(options, units=source.units)


def write_models(
    path: Path,
    corpus: LmData,
    weights: LstmWeights,
    options: LmOptions,
    counts: Path | None = None,
    word_model: BackoffModel | None = None,
    **facts: Any,
) -> None:
    """Fill a folder with the LSTM, the lexicon and the n-grams of one language.

    Without a `word_model`, it is that of the counts.
    """
    write_weights(path / folder.LSTM, weights)
    write_lexicon(path / folder.LEXICON, corpus.lexicon)
    if counts:
        for name in (WORD_COUNTS, folder.PHONE_COUNTS):
            shutil.copytree(counts / name, path / name, copy_function=link_or_copy)
    else:
        _write_counts(path, corpus, options)
    (word_model or load_model(path / WORD_COUNTS)).save(path / WORD_MODEL)
    folder.FORMAT.write(path / folder.DESCRIPTION, options=asdict(options), letters=corpus.letters, **facts)


def count_lm(
    texts: Sequence[str | Path],
    lexicon: str | Path | None,
    out: Path,
    options: LmOptions,
    *,
    weigh_on: str | Path | None = None,
) -> None:
    """Count only the n-grams, so that this can run on another machine than the LSTM's training."""
    with atomic_folder(out, marker=f"{WORD_COUNTS}/{WORDS_FILE}") as aside:
        _write_counts(
            aside, pronounce(pooled(_read_sources(texts, options, weigh_on).kept), lexicon), options
        )


def _write_counts(path: Path, corpus: LmData, options: LmOptions) -> None:
    log.info("counting word %d-grams and phone %d-grams", options.word_order, options.phone_order)
    count_sentences(corpus.words.sentences(), path / WORD_COUNTS, order=options.word_order)
    names, rng = np.array(corpus.phones.symbols, object), np.random.default_rng(options.seed)
    spelled = (names[ids[:-1]].tolist() for ids in corpus.phones.sentences(rng))
    count_sentences(spelled, path / folder.PHONE_COUNTS, order=options.phone_order)
