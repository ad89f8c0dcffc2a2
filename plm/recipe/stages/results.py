"""The table of method by LM text, and the sizes that it should be read with: for RESULTS.md and the page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from plm.corpora.corpus import Record
from plm.corpora.prepare import SPLITS
from plm.files.lines import read_text
from plm.lexicon.entries import Lexicon, read_lexicon
from plm.recipe import final_model
from plm.recipe.experiment import Experiment
from plm.recipe.stages.data import read_records
from plm.recipe.stages.export import error_rate
from plm.recipe.stages.lexicon import pronunciations
from plm.recipe.systems import TIMING, System
from plm.report.blocks import Block, Bullets, Heading, Table
from plm.scoring.bootstrap import Interval, rate_interval
from plm.scoring.rates import phone_errors, speaker_errors, spelt, unseen_recall, utterance_errors
from plm.text.transcripts import read_transcripts

_MOST_SPEAKERS = 30  # in a table

_METHODS = {
    "greedy": "the best token of each frame, with no LM",
    "wfst": "k2, the pruned word n-gram over the LM text's words",
    "wfst_lexicon": "k2, the pruned word n-gram with the lexicon's other words added",
    "graph": "k2, the lexicon under the phoneme n-gram",
    "open": "beam search under the phoneme LSTM, open vocabulary",
    "targeted": "beam search under the phoneme LSTM, held to the lexicon",
    "fused": "beam search under the phoneme LSTM and the full word n-gram; it may leave the lexicon",
    "character_lm": "a second CTC model over letters, under a character LSTM, open vocabulary",
}


class ErrorRates(NamedTuple):
    """Rates are in percent."""

    dev: float
    test: Interval
    characters: Interval
    phones: float
    unseen: float | None
    speed: float  # times real time


class Results:
    def __init__(self, exp: Experiment, systems: Sequence[System]) -> None:
        self.exp, self.systems = exp, systems
        self.references = read_transcripts(exp.reference("test"))
        self.lexicon = read_lexicon(exp.lexicon)
        self._known: Lexicon = read_lexicon(exp.reference_lexicon("test")) | self.lexicon
        self._vocabularies, self._lengths = {}, {}
        for text in exp.lm_texts:
            words = read_text(exp.text(text)).split()
            self._vocabularies[text], self._lengths[text] = set(words), len(words)
        outputs = (read_transcripts(system.hypotheses("test")) for system in systems)
        heard = {word for output in outputs for words in output.values() for word in words}
        self._known |= pronunciations(exp, heard - self._known.keys())
        self.rows = [self.measure(system) for system in systems]

    def phones(self, word: str) -> Sequence[str]:
        return self._known[word][0] if word in self._known else word

    def measure(self, system: System) -> ErrorRates:
        output = read_transcripts(system.hypotheses("test"))
        return ErrorRates(
            dev=error_rate(system, "dev"),
            test=rate_interval(utterance_errors(self.references, output)),
            characters=rate_interval(utterance_errors(spelt(self.references), spelt(output))),
            phones=phone_errors(self.references, output, self.phones).rate,
            unseen=unseen_recall(self.references, output, self._vocabularies[system.text]).rate,
            speed=_speed(system),
        )

    def errors(self, chosen: System | None = None) -> Iterator[Block]:
        cells = [
            [
                system.text,
                system.label,
                f"{row.dev:.1f}",
                f"{row.test.value:.1f}",
                f"{row.test.low:.1f}–{row.test.high:.1f}",
                f"{row.characters.value:.1f}",
                f"{row.characters.low:.1f}–{row.characters.high:.1f}",
                f"{row.phones:.1f}",
                "–" if row.unseen is None else f"{row.unseen:.1f}",
                f"{row.speed:,.{int(row.speed < 10)}f}×",
            ]
            for system, row in zip(self.systems, self.rows, strict=True)
        ]
        header = ["LM text", "Method", "Dev WER", "Test WER", "Interval", "CER", "CER interval", "PER"]
        header += ["Unseen recall", "Speed"]
        yield Table(
            header,
            cells,
            names=2,
            chosen=self.systems.index(chosen) if chosen in self.systems else None,
            intervals=(header.index("Interval"), [row.test for row in self.rows]),
        )
        jobs = sorted({TIMING.read(one.timing)["jobs"] for one in self.systems if not one.rescored})
        yield (
            "Rates are in percent, and all but the first are of the test set; weights were tuned on dev. "
            "Intervals are 95% bootstraps over utterances. CER is the error rate of characters, spaces "
            "included, and PER that of the words' phones. Unseen "
            "recall is the share found of the words that the LM text lacks. Speed is in times real time, "
            f"from posteriors to words, with `--nj {' or '.join(map(str, jobs))}`."
        )
        methods = {system.label for system in self.systems}
        legend = [f"`{method}`: {meaning}." for method, meaning in _METHODS.items() if method in methods]
        if methods - _METHODS.keys():
            legend.append("`…_rescored`: that decoder's lattices under the full-count word n-gram.")
        yield Bullets(legend)

    def speakers(self, system: System) -> Iterator[Block]:
        """They are numbered, since the results are sent to others."""
        records = read_records(self.exp.manifests("test")[1])
        names = {one["id"]: one["speaker"] for one in records if one.get("speaker")}
        sides = self.references, read_transcripts(system.hypotheses("test"))
        words, characters = (
            speaker_errors(dict(zip(self.references, utterance_errors(*pair), strict=True)), names)
            for pair in (sides, map(spelt, sides))
        )
        cells = [
            [str(number), f"{one.length:,}", f"{one.rate:.1f}", f"{characters[name].rate:.1f}"]
            for number, (name, one) in enumerate(words.items(), 1)
        ]
        if 1 < len(cells) <= _MOST_SPEAKERS:
            yield f"The test set's speakers, in the order of their names, with `{system.name}`:"
            yield Table(["Speaker", "Words", "WER", "CER"], cells)

    def sizes(self) -> Iterator[Block]:
        exp, spoken = self.exp, [word for words in self.references.values() for word in words]

        def lacking(vocabulary: set[str] | Lexicon) -> str:
            return f"{sum(word not in vocabulary for word in spoken) / len(spoken):.1%}"

        yield Heading("Data")
        splits = {split: read_records(exp.manifests(split)[1]) for split in SPLITS}
        yield _speech_table(splits)
        trained, tested = ({one.get("speaker") for one in splits[split]} for split in ("train", "test"))
        if (trained & tested) - {None}:
            yield "The test set has voices that the model learnt from, so expect more errors on a new voice."
        yield Table(
            ["LM text", "Words", "Distinct", "Test words unseen"],
            [
                [text, f"{self._lengths[text]:,}", f"{len(seen):,}", lacking(seen)]
                for text, seen in self._vocabularies.items()
            ],
        )
        yield (
            f"Lexicon: {len(self.lexicon):,} words; it lacks {lacking(self.lexicon)} of the test set's. "
            f"Acoustic model: {read_text(exp.acoustic_summary).strip()}."
        )


def notes(exp: Experiment) -> list[str]:
    """These are sent to others, so they name no file or folder of the user's."""
    reused = ""
    if given := exp.given:
        name = f"`{given.found.path.as_posix()}`" if given.is_on_hub else "the one in `acoustic_model`"
        reused = f"The acoustic model was not trained in this run: it is {name}."
    return [
        note
        for note in (
            exp.recipe.description,
            exp.aligned_notice,
            exp.bible_notice,
            exp.k2_notice,
            reused,
            exp.untranscribed_notice,
            final_model.given_notice(exp),
            final_model.notice(exp),
        )
        if note
    ]


def _speed(system: System) -> float:
    first = TIMING.read(replace(system, rescored=False).timing)
    seconds = first["seconds"] + (TIMING.read(system.timing)["seconds"] if system.rescored else 0)
    return first["audio_seconds"] / max(seconds, 1e-9)


def _speech_table(splits: Mapping[str, Sequence[Record]]) -> Table:
    cells = [
        [
            split,
            f"{len(records):,}",
            f"{sum(len(record['text'].split()) for record in records):,}",
            f"{sum(record['duration'] for record in records) / 60:,.1f}",
        ]
        for split, records in splits.items()
    ]
    return Table(["Speech", "Utterances", "Words", "Minutes"], cells)
