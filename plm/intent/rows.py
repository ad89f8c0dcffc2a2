"""Examples from `id,text,label` tables, where a text is a sentence or a lattice."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from plm.errors import InputError, collect_faults
from plm.files.table import CsvTable, Row, open_table
from plm.intent.example import Example
from plm.intent.sentences import sentence_words
from plm.lattice.build import sentence_lattice
from plm.lattice.formats import node_list, plf
from plm.lattice.lattice import Lattice
from plm.lattice.nodes import check_lattice
from plm.text.transcripts import read_transcripts
from plm.text.words import split_words

COLUMNS = {
    "id": ("id", "utt_id", "utterance_id", "uttid", "utt", "key"),
    "text": ("text", "lattice", "sentence", "transcript", "transcription", "utterance"),
    "label": ("label", "intent", "class", "category"),
    "audio": ("audio", "wav", "path", "file", "filename", "file_name"),
}

# Whatever looks like any piece of a lattice goes to a parser, so that a cut one is not taken for words.
_PLF = re.compile(r"""["']?(?:\(\s*+\(\s*+\(\s*+u?['"]|\([\s(),]*+\Z)""")
_NODE_LIST = re.compile(r"""\A["']?\(?\s*+\[\s*+(?:[(\[]\s*+(?:u?['"]|u?\Z)|\][\s,]*+(?:\[|\Z)|\Z)""")
_PIECE = re.compile(r"""['"], *+-?\d[-\d.e]*+, *+-?\d[-\d.e]*+[,)]|\d\)\]\Z|\),\),\)\Z""")


def read_examples(paths: str | Path | Sequence[str | Path], faults: list[str] | None = None) -> list[Example]:
    """Read the tables' examples. A bad row raises InputError, or with `faults` is noted there and skipped."""
    return list(stream_examples(paths, faults))


def stream_examples(
    paths: str | Path | Sequence[str | Path], faults: list[str] | None = None
) -> Iterator[Example]:
    """Yield the examples of `read_examples` one at a time."""
    for path in [paths] if isinstance(paths, str | Path) else paths:
        if not (table := open_table(path, COLUMNS, ["text"])):
            raise InputError(f"{path}: has no `text` column; start it with the header id,text,label")
        yield from table_examples(table, faults)


def table_examples(table: CsvTable, faults: list[str] | None = None) -> Iterator[Example]:
    for row in table.rows(faults):
        with collect_faults(faults):
            key, text = row_id(row), row.cells["text"]
            yield Example(
                key, text_lattice(text, row.place), row_label(row), str(table.path), as_sentence(text)
            )


def read_labels(path: str | Path) -> dict[str, str]:
    """Read each id's label from a table with `id` and `label` columns, or from `id label` lines."""
    table = open_table(path, COLUMNS, ["label"])
    if not table or "id" not in table.columns:
        return {key: " ".join(words) for key, words in read_transcripts(path).items() if words}
    labels: dict[str, str] = {}
    for row in table.rows():
        if (label := row_label(row)) and labels.setdefault(row_id(row), label) != label:
            raise InputError(f"{row.place}: has another label already; keep one")
    return labels


def row_id(row: Row) -> str:
    """Return the row's id as one word, as in a lattice file. With no id column it is the line's number."""
    if key := "_".join(split_words(row.cells.get("id", str(row.line)))):
        return key
    raise InputError(f"{row.place}: the id is empty; give the row one")


def row_label(row: Row) -> str | None:
    return " ".join(split_words(row.cells.get("label", ""))) or None


def as_sentence(text: str) -> str:
    """Return the text, or nothing if it is a lattice."""
    return "" if _PLF.match(text) or _is_node_list(text) else text


def _is_node_list(text: str) -> bool:
    return bool(_NODE_LIST.match(text) or _PIECE.search(text))


def text_lattice(text: str, place: str) -> Lattice:
    """The checked lattice of a sentence, a node list or a PLF. `place` starts any InputError's message."""
    if _PLF.match(text):
        return checked(plf.parse(text, place), place)
    if _is_node_list(text):
        return checked(node_list.parse(text, place), place)
    if words := sentence_words(text):
        return checked(sentence_lattice(words), place)
    raise InputError(f"{place}: the sentence is empty")


def checked(lattice: Lattice, place: str) -> Lattice:
    """Return the lattice if the models can take it, or else raise an InputError that starts with `place`."""
    try:
        check_lattice(lattice)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    return lattice
