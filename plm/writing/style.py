"""How the transcripts are written, as the plain data that a model folder holds."""

import json
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

from plm.files.atomic import atomic_write
from plm.files.formats import Format
from plm.writing import cues
from plm.writing.classifier import Classifier
from plm.writing.marks import Break
from plm.writing.spelling import Spelling
from plm.writing.timing import Timing

FORMAT = Format("writing style", 1)

_CLASSIFIERS = {
    "breaks": cues.BREAK,
    "clause_marks": cues.CLAUSE_MARK,
    "sentence_marks": cues.SENTENCE_MARK,
    "edges": cues.EDGE,
    "cases": cues.CASE,
}
_OF_THE_WORD = ("edges", "cases")


@dataclass(frozen=True)
class Style:
    spelling: Spelling
    timing: Timing
    breaks: Classifier  # its labels are the names of `Break`
    clause_marks: Classifier
    sentence_marks: Classifier  # patterns, such as ¿_?
    edges: Classifier  # patterns, such as _' and _-+
    cases: Classifier  # where no capital is due anyway
    capital_after_sentence: bool
    capital_at_start: bool  # of a segment that follows no sentence's end
    space: str
    tight: list[str]  # the marks that no space follows
    common: list[str]  # the words that have several different neighbours on each side

    def write(self, path: str | Path) -> None:
        data = {one.name: getattr(self, one.name) for one in fields(self)}
        with atomic_write(path) as file:  # on one line, since it is mostly numbers
            file.write(
                json.dumps(
                    json.loads(FORMAT.describe()) | data,
                    default=vars,
                    ensure_ascii=False,
                    separators=(",", ":"),
                )
                + "\n"
            )

    @classmethod
    def read(cls, path: str | Path) -> Self:
        data = FORMAT.read(path)
        with FORMAT.checking(path):
            del data["version"]
            data |= {
                name: Classifier.from_data(data[name], len(kinds)) for name, kinds in _CLASSIFIERS.items()
            }
            data |= {"spelling": Spelling(**data["spelling"]), "timing": Timing(**data["timing"])}
            style = cls(**data)
            if not Break.__members__.keys() >= set(style.breaks.labels):
                raise ValueError("it has an unknown break")
            "".join([style.space, *style.tight, *style.common])
            return style

    def shareable(self, words: Collection[str]) -> Self:
        """Return it with no word but these, and nothing on where in a sentence a rare word stood.

        A rare word keeps only its own spelling, its capital and its edges. No run of words is kept.
        """
        common = [word for word in self.common if word in words]

        def cut_down(name: str, kinds: cues.Kinds) -> Classifier:
            traits = [set(map(trait, common)) for _, trait in kinds]

            def keeps(kind: int, cue: str, counts: list[int]) -> bool:
                is_unusual = sum(counts) > counts[0] + counts[len(counts) // 2]
                return cue in traits[kind] or (
                    name in _OF_THE_WORD and not kind and is_unusual and cue in words
                )

            return getattr(self, name).keeping(keeps)

        spelling = replace(
            self.spelling,
            forms={word: form for word, form in self.spelling.forms.items() if word in words},
            names={word: form for word, form in self.spelling.names.items() if word in words},
            phrases={},
        )
        smaller = {name: cut_down(name, kinds) for name, kinds in _CLASSIFIERS.items()}
        return replace(self, spelling=spelling, common=common, **smaller)  # type: ignore[arg-type]
