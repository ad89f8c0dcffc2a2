"""The rows of the results table: which decoders run on which LM texts, and where their files are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from plm.acoustic.posteriors import FRAME_SECONDS
from plm.files.formats import Format
from plm.files.lines import read_lines
from plm.recipe.experiment import K2_SYSTEMS, Experiment
from plm.recipe.settings import DEFAULT_METHOD, TRANSCRIPTS

if TYPE_CHECKING:
    from plm.pipeline.decoder import Decoder
    from plm.pipeline.settings import SettingsSource

TIMING = Format("decoding time", 1)


@dataclass(frozen=True)
class System:
    exp: Experiment
    text: str
    method: str
    rescored: bool = False

    @property
    def label(self) -> str:
        if self.exp.parent:
            return "character_lm"
        return f"{self.method}_rescored" if self.rescored else self.method

    @property
    def name(self) -> str:
        """Greedy decoding uses no LM, so all texts share one run of it."""
        return self.label if self.method == "greedy" else f"{self.text}/{self.label}"

    @property
    def graph(self) -> Path:
        return self.exp.folder / "graphs" / self.text / self.method

    @property
    def folder(self) -> Path:
        return self.exp.folder / "decode" / self.name

    @property
    def timing(self) -> Path:
        """This file has the time that the test set took."""
        return self.folder / "timing.json"

    @property
    def settings(self) -> Path:
        """This file has the settings as they were tuned on dev."""
        return self.folder / "settings.json"

    def hypotheses(self, split: str) -> Path:
        return self.folder / f"{split}.txt"

    def lattices(self, split: str) -> Path:
        return self.folder / f"{split}.lattices"

    def decoder(self, settings: "SettingsSource", frame_seconds: float = FRAME_SECONDS) -> "Decoder":
        from plm.pipeline.decoder import Decoder

        exp, on_graph = self.exp, self.method in K2_SYSTEMS
        return Decoder(
            exp.tokens,
            exp.lexicon,
            None if self.method == "greedy" or on_graph else exp.lm(self.text),
            method=self.method.removesuffix("_lexicon"),
            settings=settings,
            frame_seconds=frame_seconds,
            graph=self.graph if on_graph else None,
        )


def first_passes(exp: Experiment) -> Iterator[System]:
    for text in exp.lm_texts:
        for method in dict.fromkeys(exp.recipe.decoding.methods):
            if method in K2_SYSTEMS and exp.why_no_k2:
                continue
            if method != "wfst_lexicon" or _has_extra_words(exp, text):
                yield System(exp, text, method)


def second_passes(exp: Experiment) -> Iterator[System]:
    return (
        replace(one, rescored=True) for one in first_passes(exp) if one.method in exp.recipe.decoding.rescore
    )


def candidates(exp: Experiment) -> list[System]:
    """List the systems that may be exported. They must work without k2, and there is always one."""
    usable = [one for one in first_passes(exp) if one.method not in ("greedy", *K2_SYSTEMS)]
    return usable or [System(exp, TRANSCRIPTS, DEFAULT_METHOD)]


def _has_extra_words(exp: Experiment, text: str) -> bool:
    """Tell whether the lexicon holds words that the text does not."""
    paths = exp.lexicon, exp.text_lexicon(text)
    if not all(map(Path.exists, paths)):
        return True
    lexicon, own = ({word for _, line in read_lines(path) for word in line.split()[:1]} for path in paths)
    return not lexicon <= own
