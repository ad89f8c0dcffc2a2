"""From text and a lexicon to a folder with every language model that the decoders need."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.atomic import atomic_folder, check_replaceable
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.lm import folder
from plm.lm.options import LmOptions, plan_training
from plm.lm.text import phone_symbols, pronounce, read_word_text
from plm.lm.weights import write_weights
from plm.ngram.count import count_sentences
from plm.ngram.load import load_model

log = logging.getLogger(__name__)

MIN_WORDS = 100


def train_lm(
    texts: Sequence[str | Path], lexicon: str | Path, out: str | Path, options: LmOptions | None = None
) -> folder.LmFolder:
    """`texts` hold a normalised sentence a line. A killed run resumes from a checkpoint beside `out`."""
    options = options or LmOptions()
    check_replaceable(out, marker=folder.DESCRIPTION)
    target = Path(out).resolve()
    for path in texts:
        if target in Path(path).resolve().parents:
            raise InputError(f"{path}: would be lost when {out} is replaced; move it or choose another name")
    entries = read_lexicon(lexicon)
    words = read_word_text(texts)
    phones = pronounce(words, entries, phone_symbols(entries, lexicon))
    distinct = phones.without_repeats()
    if distinct.num_words < MIN_WORDS:
        raise InputError(
            f"{words.source}: too little text: {distinct.num_words} words of the lexicon, not counting "
            f"repeated lines; a language model needs at least {MIN_WORDS}"
        )
    plan = plan_training(distinct, options)
    log.info(
        f"training {plan.units} units on {distinct.num_words:,} words in {distinct.num_sentences:,} distinct "
        f"sentences: {plan.passes:.1f} passes, {plan.swap:.0%} of words swapped for others of the lexicon"
    )

    from plm.lm.fit import fit_lstm  # torch is slow to import, so bad input is refused first

    checkpoint = target.with_name(f".{target.name}.checkpoint")
    weights = fit_lstm(distinct, plan, checkpoint)
    with atomic_folder(out, marker=folder.DESCRIPTION) as aside:
        write_weights(aside / folder.LSTM, weights)
        write_lexicon(aside / folder.LEXICON, entries)
        log.info("counting word %d-grams and phone %d-grams", options.word_order, options.phone_order)
        count_sentences(words.sentences(), aside / folder.WORD_COUNTS, order=options.word_order)
        load_model(aside / folder.WORD_COUNTS).save(aside / folder.WORD_MODEL)
        names = np.array(phones.symbols, object)
        spelled = (names[ids[:-1]].tolist() for ids in phones.sentences(np.random.default_rng(options.seed)))
        count_sentences(spelled, aside / folder.PHONE_COUNTS, order=options.phone_order)
        folder.FORMAT.write(aside / folder.DESCRIPTION, options=asdict(options), training=asdict(plan))
    checkpoint.unlink(missing_ok=True)
    return folder.LmFolder(out)
