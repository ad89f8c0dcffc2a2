"""From several languages' texts and lexicons to one phoneme LSTM, with a folder of models for each."""

import logging
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.edits import discard_checkpoint
from plm.lm import folder
from plm.lm.adapt import loosened, start_from
from plm.lm.corpus import read_lm_data
from plm.lm.languages import MARKS, Offsets
from plm.lm.options import LmOptions
from plm.lm.plan import describe, plan_languages
from plm.lm.train import check_output, read_init, write_models
from plm.lm.weights import write_weights
from plm.training.distributed import on_main

log = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w-]{0,63}")


@dataclass(frozen=True)
class Language:
    name: str  # of its folder, such as an ISO 639-3 code
    texts: Sequence[str | Path]
    lexicon: str | Path
    dev: str | Path | None = None  # a held-out text, for early stopping
    dev_lexicon: str | Path | None = None


def train_multilingual(
    languages: Sequence[Language],
    out: str | Path,
    options: LmOptions | None = None,
    *,
    init: str | Path | None = None,
) -> dict[str, folder.LmFolder]:
    """Train one LSTM on all the languages. `out` can be adapted, and `out/NAME` serves every decoder."""
    _check_names([language.name for language in languages])
    checkpoint = check_output(out)
    source, options = read_init(init, options or LmOptions())
    corpora = {
        one.name: read_lm_data(one.texts, one.lexicon, dev=one.dev, dev_lexicon=one.dev_lexicon)
        for one in languages
    }
    texts = {name: corpus.distinct for name, corpus in corpora.items()}
    phones = {phone for text in texts.values() for phone in text.symbols[MARKS:]}
    symbols = (*texts[languages[0].name].symbols[:MARKS], *sorted(phones))
    counts = np.sum([text.in_symbols(symbols).symbol_counts() for text in texts.values()], axis=0)
    start = source and loosened(start_from(source, symbols, counts), counts)
    plans = plan_languages(list(texts.values()), options, adapting=bool(init))
    log.info("training %d units on %d languages with %d phones", plans[0].units, len(texts), len(phones))
    for (name, corpus), plan in zip(corpora.items(), plans, strict=True):
        log.info("%s: %s", name, describe(corpus.distinct, plan))

    from plm.lm.fit import fit_multilingual  # torch is slow to import, so bad input is refused first

    devs = {name: corpus.dev for name, corpus in corpora.items() if corpus.dev}
    model, history = fit_multilingual(texts, symbols, plans, checkpoint, start=start, devs=devs)

    def save() -> None:
        with atomic_folder(out, marker=folder.DESCRIPTION) as aside:
            write_weights(aside / folder.LSTM, model.shared)
            for (name, corpus), plan in zip(corpora.items(), plans, strict=True):
                write_models(aside / name, corpus, model.language(name), options, training=asdict(plan))
            folder.FORMAT.write(
                aside / folder.DESCRIPTION,
                options=asdict(options),
                languages=list(corpora),
                history=[*map(asdict, history)],
            )
        discard_checkpoint(checkpoint)

    on_main(save)
    return {name: folder.LmFolder(Path(out) / name) for name in corpora}


def count_parameters(path: str | Path) -> int:
    """Count the parameters of the LSTM in a folder of one language or of several."""
    weights = folder.shared_weights(path)
    offsets = Offsets.zeros(weights, len(folder.languages(path)))
    arrays = [getattr(part, field.name) for part in (weights, offsets) for field in fields(part)]
    return sum(array.size for array in arrays if not isinstance(array, tuple))


def _check_names(names: Sequence[str]) -> None:
    if len(names) < 2:
        raise InputError("a multilingual model needs at least two languages; for one, use `plm lm train`")
    for index, name in enumerate(names):
        if not _NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a language's folder; use letters, digits, _ and -")
        if name.casefold() in map(str.casefold, names[:index]):
            raise InputError(f"the language {name!r} is given twice; list all its texts in one place")
