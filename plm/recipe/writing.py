"""The style in which an experiment's model writes its drafts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from plm.annotations.document import Document, Segment
from plm.corpora.columns import Wanted
from plm.corpora.corpus import Record
from plm.corpora.texts import read_raw_sentences
from plm.recipe.experiment import HELD_OUT, Experiment
from plm.recipe.stages.data import read_records, without_quotes
from plm.recipe.systems import System
from plm.writing.lines import Cutter, Line

if TYPE_CHECKING:
    from plm.writing.style import Style


def style_inputs(exp: Experiment) -> list[Path]:
    """The dev lattices are not among them, since they may be deleted; the hypotheses stand for them."""
    manifests = [exp.manifests(split)[1] for split in ("train", *HELD_OUT)]
    return [*manifests, *exp.text_sources.values()]


def learn_style_of(exp: Experiment, system: System, learnt: Sequence[str] = ()) -> "Style":
    """Learn from the training split and the `learnt` ones. The pauses are tuned on any dev lattices."""
    from plm.lattice.archive import read_lattices
    from plm.pipeline.settings import Settings
    from plm.pipeline.transcript import Transcript
    from plm.writing.learning import learn_style

    records = [one for split in ("train", *learnt) for one in read_records(exp.manifests(split)[1])]
    said = {one["id"]: as_written(one) for one in read_records(exp.manifests("dev")[1])}
    settings, lattices = Settings.read(system.settings), system.lattices("dev")
    heard = (
        Segment(0, 0, said[key], tuple(Transcript(lattice, settings).words))
        for key, lattice in (read_lattices(lattices) if lattices.exists() else ())
    )
    return learn_style(documents_of(records), exp.normaliser, _other_texts(exp), heard)


def as_written(supervision: Record) -> str:
    return supervision.get("custom", {}).get("raw_text", supervision["text"])


def documents_of(supervisions: Sequence[Record]) -> list[Document]:
    """Gather each recording's transcripts, as they were written."""
    segments = defaultdict(list)
    for one in supervisions:
        times = one["start"], one["start"] + one["duration"]
        segments[one["recording_id"]].append(
            Segment(*times, as_written(one), speaker=one.get("speaker") or "")
        )
    return list(map(Document, segments.values()))


def _other_texts(exp: Experiment) -> Iterator[list[Line]]:
    """As for the LM, a line that quotes held-out speech is left out."""
    from plm.writing.learning import first_lines

    for name, source in exp.text_sources.items():
        cut = Cutter(exp.normaliser.for_source(name))
        lines = first_lines(
            map(cut, read_raw_sentences(source, Wanted(cut.normaliser.lang, exp.recipe.columns)))
        )
        kept = without_quotes([line.words for line in lines], [*map(exp.reference, HELD_OUT)], name)
        sentences = set(map(tuple, kept))
        yield [line for line in lines if tuple(line.words) in sentences]
