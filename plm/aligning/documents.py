"""A recording's alignment in each format."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from plm.aligning.alignment import Alignment, Utterance
from plm.corpora import elan_edit
from plm.files.formats import Format
from plm.files.names import readable
from plm.lattice.consensus import Word
from plm.lattice.lattice import Label
from plm.pipeline.documents import textgrid_of
from plm.pipeline.outputs import ctm_line

FORMAT = Format("alignment", 1)
SUFFIXES = {"json": ".json", "ctm": ".ctm", "textgrid": ".TextGrid", "eaf": ".eaf"}

_Interval = tuple[float, float, str]


def render(kind: str, alignment: Alignment, key: str, audio: Path, folder: Path) -> dict[str, str]:
    """The text of each file of that format by its suffix, for files that will be kept in `folder`."""
    if kind == "ctm":
        words = alignment.words
        phones = [(phone.phone, phone.begin, phone.end, w.confidence) for w in words for phone in w.phones]
        return {".ctm": _ctm(key, (word[:4] for word in words)), ".phones.ctm": _ctm(key, phones)}
    if kind == "json":
        text = FORMAT.describe(
            id=key,
            audio=readable(str(audio)),
            duration=round(alignment.duration, 3),
            utterances=list(map(_describe, alignment.utterances)),
        )
    else:
        text = _textgrid(alignment) if kind == "textgrid" else _eaf(alignment, audio, folder)
    return {SUFFIXES[kind]: text}


def _ctm(key: str, rows: Iterable[tuple[str, float, float, float]]) -> str:
    in_order = sorted(rows, key=lambda row: row[1])  # a corpus may list one speaker after another
    return "".join(f"{ctm_line(key, Word(Label(name), *numbers))}\n" for name, *numbers in in_order)


def _describe(utterance: Utterance) -> dict[str, object]:
    words = [w._asdict() | {"phones": [phone._asdict() for phone in w.phones]} for w in utterance.words]
    times = {} if words else {"begin": None, "end": None}
    return utterance._asdict() | times | {"passage": utterance.passage._asdict(), "words": words}


def _tiers(alignment: Alignment) -> list[dict[str, list[_Interval]]]:
    """A corpus's segments may overlap, and those on one tier may not."""
    return [
        {
            "utterances": [(one.begin, one.end, one.text) for one in layer],
            "words": [(word.begin, word.end, word.word) for one in layer for word in one.words],
            "phones": [(p.begin, p.end, p.phone) for one in layer for w in one.words for p in w.phones],
            "dropped": [(one.begin, one.end, one.fault) for one in layer if one.fault],
        }
        for layer in _layers(alignment.utterances)
    ]


def _layers(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    layers: list[list[Utterance]] = [[]]
    for one in sorted((one for one in utterances if one.words), key=lambda one: one.begin):
        free = next((layer for layer in layers if not layer or layer[-1].end <= one.begin), None)
        if free is None:
            layers.append(free := [])
        free.append(one)
    return layers


def _numbered(name: str, layer: int) -> str:
    return f"{name} {layer + 1}" if layer else name


def _textgrid(alignment: Alignment) -> str:
    layers = enumerate(_tiers(alignment))
    tiers = {_numbered(name, n): rows for n, layer in layers for name, rows in layer.items()}
    return textgrid_of(tiers, alignment.duration)


def _eaf(alignment: Alignment, audio: Path, folder: Path) -> str:
    root = elan_edit.new_document(audio, folder)
    for name, dropped in (("utterances", False), ("dropped", True)):
        chosen = [one for one in alignment.utterances if bool(one.fault) == dropped]
        for number, layer in enumerate(_layers(chosen)):
            timed = (
                (
                    one.begin,
                    one.end,
                    [elan_edit.TimedWord(w.begin, w.end, w.word, w.confidence) for w in one.words],
                )
                for one in layer
            )
            elan_edit.add_tiers(root, _numbered(name, number), timed)
    for number, tiers in enumerate(_tiers(alignment)):
        elan_edit.add_plain_tier(root, _numbered("phones", number), tiers["phones"])
    return elan_edit.serialise(root)
