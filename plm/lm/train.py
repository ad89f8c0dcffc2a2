"""From text and a lexicon to a folder with every language model that the decoders need."""

import logging
import shutil
from collections.abc import Sequence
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
from plm.lm.adapt import loosened, start_from
from plm.lm.corpus import LmData, read_lm_data
from plm.lm.options import LmOptions
from plm.lm.plan import TrainingPlan, plan_training
from plm.lm.weights import LstmWeights, write_weights
from plm.ngram.array_files import WORDS_FILE
from plm.ngram.count import count_sentences
from plm.ngram.kinds import WORD_COUNTS, WORD_MODEL
from plm.ngram.load import load_model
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
    counts: Path | None = None,
) -> folder.LmFolder:
    """Train the LSTM and the n-grams into the folder `out`.

    `texts` hold a normalised sentence a line. With no lexicon, the model is of their letters.

    `init` is a model to adapt, and `ipa` a table that says how the lexicon's symbols sound. With `dev`, a
    held-out text, training keeps its best weights and stops early. A killed run resumes from a checkpoint
    beside `out`. `counts` is what `count_lm` made of the same texts, lexicon and options.
    """
    checkpoint = check_output(out)
    if ipa and not init:
        raise InputError(f"{ipa}: a letter-to-IPA table only serves to adapt a model; name one with --init")
    source, options = read_init(init, options or LmOptions())
    corpus = read_lm_data(texts, lexicon, dev=dev, dev_lexicon=dev_lexicon)
    seen = corpus.distinct.symbol_counts()
    start = source and loosened(start_from(source, corpus.distinct.symbols, seen, ipa), seen)
    plan = plan_training(corpus.distinct, options, adapting=bool(init))
    log.info(f"{'adapting' if init else 'training'} {plan.units} units on {describe(corpus, plan)}")

    from plm.lm.fit import fit_lstm  # torch is slow to import, so bad input is refused first

    weights, history = fit_lstm(corpus.distinct, plan, checkpoint, start=start, dev=corpus.dev)

    def save() -> None:
        with atomic_folder(out, marker=folder.DESCRIPTION) as aside:
            write_models(
                aside,
                corpus,
                weights,
                options,
                counts,
                training=asdict(plan),
                history=[*map(asdict, history)],
            )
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


def describe(corpus: LmData, plan: TrainingPlan) -> str:
    return (
        f"{corpus.distinct.num_words:,} words in {corpus.distinct.num_sentences:,} distinct sentences: "
        f"{plan.passes:.1f} passes, {plan.swap:.0%} of words swapped for others of the lexicon"
    )


def write_models(
    path: Path,
    corpus: LmData,
    weights: LstmWeights,
    options: LmOptions,
    counts: Path | None = None,
    **facts: Any,
) -> None:
    """Fill a folder with the LSTM, the lexicon and the n-grams of one language."""
    write_weights(path / folder.LSTM, weights)
    write_lexicon(path / folder.LEXICON, corpus.lexicon)
    if counts:
        for name in (WORD_COUNTS, WORD_MODEL, folder.PHONE_COUNTS):
            shutil.copytree(counts / name, path / name, copy_function=link_or_copy)
    else:
        _write_counts(path, corpus, options)
    folder.FORMAT.write(path / folder.DESCRIPTION, options=asdict(options), letters=corpus.letters, **facts)


def count_lm(texts: Sequence[str | Path], lexicon: str | Path | None, out: Path, options: LmOptions) -> None:
    """Count only the n-grams, so that this can run on another machine than the LSTM's training."""
    with atomic_folder(out, marker=f"{WORD_COUNTS}/{WORDS_FILE}") as aside:
        _write_counts(aside, read_lm_data(texts, lexicon), options)


def _write_counts(path: Path, corpus: LmData, options: LmOptions) -> None:
    log.info("counting word %d-grams and phone %d-grams", options.word_order, options.phone_order)
    count_sentences(corpus.words.sentences(), path / WORD_COUNTS, order=options.word_order)
    load_model(path / WORD_COUNTS).save(path / WORD_MODEL)
    names, rng = np.array(corpus.phones.symbols, object), np.random.default_rng(options.seed)
    spelled = (names[ids[:-1]].tolist() for ids in corpus.phones.sentences(rng))
    count_sentences(spelled, path / folder.PHONE_COUNTS, order=options.phone_order)
