"""The words of a linguist's corrections that a model's lexicon lacks, for her dictionary."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from plm.corpora.columns import Wanted
from plm.corpora.texts import Text
from plm.errors import InputError
from plm.files.sheets import write_sheet
from plm.lexicon.entries import read_lexicon
from plm.lexicon.lift import NewEntry, is_lift_name, write_lift
from plm.pipeline.bundle import LEXICON, read_parts
from plm.text.normalise import TRANSCRIPTS, UNDETERMINED, Normaliser
from plm.text.writing_systems import writing_system_of

log = logging.getLogger(__name__)


def write_new_words(
    texts: Sequence[Path], model: Path, out: Path, *, columns: Sequence[str] = (), writing_system: str = ""
) -> None:
    """Write LIFT if `out` ends in `.lift`, or else a table. Words are in the model's orthography."""
    _, parts, own = read_parts(model)
    if LEXICON not in parts:
        raise InputError(f"{model}: has no lexicon to compare the words with")
    known, normaliser = (
        read_lexicon(parts[LEXICON]),
        (own or Normaliser(UNDETERMINED)).for_source(TRANSCRIPTS),
    )
    counts, examples = Counter[str](), dict[str, str]()
    for path in texts:
        for words in Text(path, Wanted(normaliser.lang, columns)).sentences(normaliser):
            for word in (word for word in words if word not in known):
                counts[word] += 1
                examples.setdefault(word, normaliser.join(words))
    rows = [(word, count, examples[word]) for word, count in counts.most_common()]
    if is_lift_name(out):
        entries = (NewEntry(word, [], f"Count: {count}. As in: {example}") for word, count, example in rows)
        write_lift(out, entries, writing_system or writing_system_of(own.lang if own else ""))
    else:
        write_sheet(out, ["word", "count", "example"], rows)
    log.info("%s: %d new words", out, len(rows))
