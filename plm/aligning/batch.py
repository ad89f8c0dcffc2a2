"""Aligning many recordings into one folder: a training corpus, the times, and what was dropped."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from plm.aligning.inputs import Material
from plm.aligning.options import UNKNOWN_LANGUAGE, AlignOptions
from plm.aligning.script import TextError
from plm.annotations.document import Alignment, Document, Passage, Segment
from plm.annotations.files import render
from plm.annotations.json_format import from_data, to_data
from plm.annotations.names import SUFFIXES, WITH_TIERS, check_format
from plm.annotations.tiers import UTTERANCES
from plm.corpora.channels import channel_choices, recording_sound
from plm.corpora.corpus import Corpus, Record, describe
from plm.corpora.listing import DROPPED, TIMES
from plm.corpora.manifests import write_manifests
from plm.corpora.speech import NO_WORDS, RESPELT, is_respelt
from plm.errors import InputError, collect_faults
from plm.files.accounting import Tally
from plm.files.atomic import atomic_folder
from plm.files.guard import claim_folder
from plm.files.ids import as_id
from plm.files.names import readable
from plm.files.sheets import write_sheet
from plm.lattice.word import Word
from plm.tasks.shards import Item, ShardWork, shard_results
from plm.text.markup import HOLE, IGNORED
from plm.text.normalise import Normaliser
from plm.writing.lines import Cutter

if TYPE_CHECKING:
    from plm.acoustic.interface import Acoustic
    from plm.aligning.aligner import Aligner

log = logging.getLogger(__name__)

_UNSAID = (NO_WORDS, IGNORED, HOLE)  # a transcript that has no words for one of these reasons is no fault
_DROPPED_TIER = "dropped"
_COLUMNS = ("id", "recording", "verse", "begin", "end", "doubt", "reason", "text")
_NOT_IN_FILE_NAMES = re.compile(r'[\0-\x1f/\\:*?"<>|]|^\.')
_FILE_NAME_BYTES = 200


class Job(NamedTuple):
    """A job holds what is needed to align one recording. It pickles."""

    recording: Record
    stretches: list[tuple[Record, list[Passage]]]  # each supervision, with its text
    source: str  # of the text, as the orthography knows it


class Aligned(TypedDict):
    """One recording's result is plain data, which goes to JSON and back exactly."""

    recording: str  # its id
    document: dict[str, Any] | None  # as `to_data` gives it; None if no stretch could be done
    kept: list[Record]  # supervisions
    dropped: list[list[Any]]  # rows of DROPPED
    faults: list[str]  # one for each stretch that was not done


@dataclass(frozen=True)
class AlignWork(ShardWork[Job, Aligned]):
    """The fields are the arguments of `Aligner`."""

    model: "str | Path | Acoustic"
    lexicon: Path | None = None
    lang: str | None = None
    normaliser: Normaliser | None = None
    options: AlignOptions | None = None
    allow_code: bool = False

    def settings(self) -> Sequence[Any]:
        model = Path(self.model) if isinstance(self.model, str) else self.model
        return [model, self.lexicon, self.lang, self.normaliser, self.options]

    def open(self, stack: ExitStack) -> Callable[[Sequence[Job]], Iterable[Aligned]]:
        from plm.aligning.aligner import Aligner  # here, since a run with workers needs no search

        return partial(map, partial(align_recording, Aligner(**vars(self))))


@dataclass
class Outcome:
    corpus: Corpus  # the utterances that were kept, and the ids of those dropped
    faults: list[str] = field(default_factory=list)  # one for each recording or segment that was not done
    dropped: list[Sequence[str | float]] = field(default_factory=list)

    def add(self, result: Aligned) -> None:
        self.faults += result["faults"]
        self.dropped += result["dropped"]
        for row in result["dropped"]:
            self.corpus.dropped.leave_out(row[_COLUMNS.index("reason")], row[0])
        for record in result["kept"]:
            if self.corpus.supervisions.setdefault(record["id"], record) is not record:
                self.faults.append(
                    f"{self.corpus.source}: two utterances are named {record['id']!r}; rename one"
                )

    def describe(self) -> list[str]:
        return [f"kept {describe(self.corpus.supervisions.values())}", *self.corpus.describe_unused()]


def check_output(out: Path, *, force: bool) -> None:
    claim_folder(out, marker=DROPPED, force=True)
    if (out / DROPPED).exists() and not force:
        raise InputError(f"{out}: holds an earlier alignment; give --force to replace it")


def align_all(
    work: AlignWork,
    material: Material,
    out: Path,
    formats: Collection[str] = ("json",),
    processes: int | None = None,
) -> Outcome:
    """Fill `out`, which may replace only an earlier alignment. A fault in one recording stops no other."""
    faults: list[str] = []
    items = [
        Item(
            job,
            sum(record["duration"] for record, _ in job.stretches),
            [Path(source["source"]) for source in job.recording["sources"]],
        )
        for job in plan_jobs(material, faults)
    ]
    with shard_results(work, items, out.resolve().parent, processes, names=[out]) as results:
        return write_results(material.corpus, results, out, formats, faults)


def plan_jobs(material: Material, faults: list[str]) -> list[Job]:
    """Find each recording's text. What has none, or could not be read, is added to `faults`."""
    corpus = material.corpus
    for reason, items in corpus.dropped.left_out.items():
        faults += [
            ": ".join(filter(None, (one.place, one.what, reason))) for one in items if reason not in _UNSAID
        ]
    stretches = defaultdict(list)
    for record in corpus.supervisions.values():
        with collect_faults(faults):
            stretch = record, material.text_of(record)
            stretches[record["recording_id"]].append(stretch)
    return [Job(corpus.recordings[key], own, material.source) for key, own in stretches.items()]


def align_recording(aligner: "Aligner", job: Job) -> Aligned:
    key = job.recording["id"]
    result = Aligned(recording=key, document=None, kept=[], dropped=[], faults=[])
    corpus, utterances = (
        Corpus(Path(job.recording["sources"][0]["source"]), recordings={key: job.recording}),
        [],
    )
    for record, text in job.stretches:
        with collect_faults(result["faults"]):
            source = None if is_respelt(record) else job.source
            channels, alignment = _align_on_best_channels(aligner, job.recording, record, text, source)
            parts, record = (
                alignment.utterances,
                record | {"channel": channels if len(channels) > 1 else channels[0]},
            )
            result["dropped"] += _add(corpus, record, parts, aligner.normaliser.for_source(job.source))
            channel = channels[0] if len(channels) == 1 < len(job.recording["channel_ids"]) else None
            speaker, tier = record.get("speaker") or "", record.get("custom", {}).get("tier") or ""
            utterances += [
                replace(one, speaker=str(speaker), channel=channel, tier=str(tier)) for one in parts
            ]
    if utterances:
        # Decoded and resampled, a recording may be a little longer than its header says.
        duration = max(job.recording["duration"], *(one.end for one in utterances))
        result["document"] = to_data(Alignment(utterances, duration, as_id(key), str(corpus.source)))
    result["kept"] = list(corpus.supervisions.values())
    return result


def write_results(
    given: Corpus, results: Iterable[Aligned], out: Path, formats: Collection[str], faults: Sequence[str]
) -> Outcome:
    """Fill `out` from the results for the recordings of `given`. `faults` are those of `plan_jobs`."""
    for name in formats:
        check_format(name)
    outcome = Outcome(Corpus(given.source, recordings=given.recordings), list(faults))
    outcome.corpus.dropped.add(
        Tally(left_out={k: v for k, v in given.dropped.left_out.items() if k in _UNSAID})
    )
    outcome.corpus.passed_over.add(given.passed_over)
    names: Counter[str] = Counter()
    with atomic_folder(out, marker=DROPPED) as aside:
        (aside / TIMES).mkdir()
        for result in results:
            outcome.add(result)
            if result["document"] is None:
                continue
            key, document = result["recording"], from_data(result["document"])
            log.info("%s: kept %d of %d utterances", key, len(result["kept"]), len(document.segments))
            name = _file_name(key, names)
            for format in formats:
                with collect_faults(outcome.faults):
                    for suffix, view in _views(document, format).items():
                        text = render(view, format, out / TIMES)
                        (aside / TIMES / f"{name}{suffix}").write_text(text, encoding="utf-8", newline="\n")
        if not names:
            more = f" (and {len(outcome.faults) - 1} more)" if len(outcome.faults) > 1 else ""
            raise InputError(outcome.faults[0] + more)
        write_manifests(aside, outcome.corpus)
        write_sheet(aside / DROPPED, _COLUMNS, outcome.dropped)
    return outcome


def _file_name(key: str, used: Counter[str]) -> str:
    """A corpus's ids may hold anything, and some file systems ignore case."""
    name = _NOT_IN_FILE_NAMES.sub("_", readable(key)).encode()[:_FILE_NAME_BYTES].decode(errors="ignore")
    used[name.casefold()] += 1
    return f"{name} ({count})" if (count := used[name.casefold()]) > 1 else name


def _views(document: Document, format: str) -> dict[str, Document]:
    """Return what each file of that format shows, by its suffix."""
    if format == "ctm":
        phones = [
            replace(
                one, text="", words=tuple(Word(*phone, w.confidence) for w in one.words for phone in w.phones)
            )
            for one in document.segments
        ]
        return {".ctm": document, ".phones.ctm": replace(document, segments=phones)}
    if format in WITH_TIERS:
        document = document.on_tier(UTTERANCES, [_DROPPED_TIER])
    if format == "eaf":
        segments = [replace(one, tier=_DROPPED_TIER) if one.fault else one for one in document.segments]
        document = replace(document, segments=segments)
    return {SUFFIXES[format]: document}


def _align_on_best_channels(
    aligner: "Aligner", recording: Record, record: Record, text: list[Passage], source: str | None
) -> tuple[list[int], Alignment]:
    """Where times alone could not tell whose channel is whose, take the one that fits the text best."""
    tried = [(one, _align(aligner, recording, record, one, text, source)) for one in channel_choices(record)]
    return max(tried, key=lambda pair: sum(word.confidence or 0 for word in pair[1].words))


def _align(
    aligner: "Aligner",
    recording: Record,
    record: Record,
    channels: list[int],
    text: list[Passage],
    source: str | None,
) -> Alignment:
    path, start = Path(recording["sources"][0]["source"]), record["start"]
    is_whole = record["duration"] > recording["duration"] - 1e-3 and len(recording["sources"]) == 1
    try:
        if is_whole and len(channels) == len(recording["channel_ids"]):
            return aligner(path, text, source=source)
        rate = aligner.acoustic.sample_rate
        samples = recording_sound(recording).stretch(start, start + record["duration"], rate, channels)
        return aligner(samples, text, rate, offset=start, source=source)
    except TextError as error:
        raise InputError(f"{record['id']}: {error}") from error


def _as_written(utterances: Sequence[Segment], normaliser: Normaliser) -> Iterator[str]:
    """Yield each utterance's part of its passage, or its plain words if the passage does not spell them."""
    cut = Cutter(normaliser)
    for passage, parts in groupby(utterances, key=lambda one: one.passage):
        line, reached = cut(passage.text if passage else ""), 0
        for words in (one.text.split() for one in parts):
            places = chain(range(reached, len(line.words)), range(reached))  # a passage may be repeated
            first = next((n for n in places if line.words[n : n + len(words)] == words), None)
            yield " ".join(words) if first is None else line.part(first, reached := first + len(words))


def _add(
    corpus: Corpus, record: Record, utterances: Sequence[Segment], normaliser: Normaliser
) -> list[list[Any]]:
    """Add those that are fit for training, and return a row for each of the others."""
    recording, lang = record["recording_id"], normaliser.lang
    changes = normaliser.replacements or normaliser.respellings
    respelt = {RESPELT: True} if changes or is_respelt(record) else {}
    dropped = []
    for number, (one, written) in enumerate(
        zip(utterances, _as_written(utterances, normaliser), strict=True), 1
    ):
        key = record["id"] if len(utterances) == 1 else f"{record['id']}-{number:04}"
        verse = one.passage.name if one.passage else ""
        if not one.fault:
            words = [[w.word, w.begin, round(w.end - w.begin, 3), w.confidence] for w in one.words]
            corpus.add_utterance(
                key,
                recording,
                one.text,
                start=one.begin,
                end=one.end,
                language=None if lang == UNKNOWN_LANGUAGE else lang,
                custom={"doubt": one.doubt, "raw_text": written}
                | ({"verse": verse} if verse else {})
                | respelt,
                alignment={"word": words},
                **{name: record.get(name) for name in ("channel", "speaker", "gender")},
            )
        if one.fault or key not in corpus.supervisions:
            fault = one.fault or next(
                reason for reason, keys in corpus.dropped.by_reason().items() if key in keys
            )
            times = (one.begin, one.end, one.doubt) if one.timed else ("", "", "")
            dropped.append([*map(readable, (key, recording, verse)), *times, fault, one.text])
    return dropped
