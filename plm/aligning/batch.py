"""Aligning many recordings into one folder: a training corpus, the times, and what was dropped."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from plm.aligning.aligner import Aligner
from plm.aligning.alignment import Alignment, Utterance
from plm.aligning.documents import SUFFIXES, render
from plm.aligning.inputs import Material, audio_path
from plm.aligning.spellings import UNKNOWN_LANGUAGE
from plm.audio.sound import Sound
from plm.corpora.corpus import Corpus, Record, describe
from plm.corpora.manifests import write_manifests
from plm.corpora.speech import RESPELT, is_respelt
from plm.errors import InputError, passing
from plm.files.atomic import atomic_folder, check_replaceable
from plm.files.names import readable
from plm.files.sheets import write_sheet
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)

DROPPED, TIMES = "dropped.tsv", "times"

_COLUMNS = ("id", "recording", "verse", "begin", "end", "doubt", "reason", "text")
_NOT_IN_FILE_NAMES = re.compile(r'[\0-\x1f/\\:*?"<>|]|^\.')
_FILE_NAME_BYTES = 200


@dataclass
class Outcome:
    corpus: Corpus  # the utterances that were kept, and the ids of those dropped
    faults: list[str] = field(default_factory=list)  # one for each recording or segment that was not done
    dropped: list[Sequence[str | float]] = field(default_factory=list)

    def describe(self) -> list[str]:
        return [f"kept {describe(self.corpus.supervisions.values())}", *self.corpus.describe_dropped()]


def check_output(out: Path, inputs: Iterable[str | Path | None], *, force: bool) -> None:
    check_replaceable(out, marker=DROPPED)
    if (out / DROPPED).exists() and not force:
        raise InputError(f"{out}: holds an earlier alignment; give --force to replace the folder")
    for path in filter(None, inputs):
        if Path(path).resolve().is_relative_to(out.resolve()):
            raise InputError(f"{out}: would be replaced, but holds the input {path}; choose another folder")


def align_all(
    aligner: Aligner, material: Material, out: Path, formats: Collection[str] = ("json",)
) -> Outcome:
    """Fill `out`, which may replace only an earlier alignment. A fault in one recording stops no other."""
    if unknown := set(formats) - SUFFIXES.keys():
        raise InputError(f"unknown format {min(unknown)!r}; the choices are {', '.join(SUFFIXES)}")
    given = material.corpus
    outcome = Outcome(Corpus(given.source, recordings=given.recordings))
    outcome.faults += [f"{key}: {reason}" for reason, keys in given.dropped.items() for key in keys]
    by_recording = defaultdict(list)
    for record in given.supervisions.values():
        by_recording[record["recording_id"]].append(record)
    names: Counter[str] = Counter()
    with atomic_folder(out, marker=DROPPED) as aside:
        (aside / TIMES).mkdir()
        for key, records in by_recording.items():
            utterances: list[Utterance] = []
            for record in records:
                with passing(outcome.faults):
                    utterances += (parts := _align(aligner, material, record).utterances)
                    _add(outcome, record, parts, aligner.normaliser.for_source(material.source))
            if not utterances:
                continue
            # Decoded and resampled, a recording may be a little longer than its header says.
            duration = max(given.recordings[key]["duration"], *(one.end for one in utterances))
            whole = Alignment(utterances, duration)
            log.info("%s: kept %d of %d utterances", key, len(whole.kept), len(utterances))
            name = _NOT_IN_FILE_NAMES.sub("_", readable(key))
            name = name.encode()[:_FILE_NAME_BYTES].decode(errors="ignore")
            names[name.casefold()] += 1  # some file systems ignore case
            name += f" ({count})" if (count := names[name.casefold()]) > 1 else ""
            audio, ctm_key = audio_path(given, records[0]), "_".join(readable(key).split())
            for kind in formats:
                with passing(outcome.faults):
                    for suffix, text in render(kind, whole, ctm_key, audio, out / TIMES).items():
                        (aside / TIMES / f"{name}{suffix}").write_text(text, encoding="utf-8", newline="\n")
        if not names:
            more = f" (and {len(outcome.faults) - 1} more)" if len(outcome.faults) > 1 else ""
            raise InputError(outcome.faults[0] + more)
        write_manifests(aside, outcome.corpus)
        write_sheet(aside / DROPPED, _COLUMNS, outcome.dropped)
    return outcome


def _align(aligner: Aligner, material: Material, record: Record) -> Alignment:
    text, recording = material.text_of(record), material.corpus.recordings[record["recording_id"]]
    path, start, channels = audio_path(material.corpus, record), record["start"], np.ravel(record["channel"])
    source = None if is_respelt(record) else material.source
    is_whole = record["duration"] > recording["duration"] - 1e-3 and len(recording["sources"]) == 1
    try:
        if is_whole and len(channels) == len(recording["channel_ids"]):
            return aligner(path, text, source=source)
        sound = Sound.of_files([(file["source"], file["channels"]) for file in recording["sources"]])
        rate = aligner.acoustic.sample_rate
        samples = sound.stretch(start, start + record["duration"], rate, channels.tolist())
        return aligner(samples, text, rate, offset=start, source=source)
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{record['id']}: {error}") from error


def _add(outcome: Outcome, record: Record, utterances: Sequence[Utterance], normaliser: Normaliser) -> None:
    recording, lang = record["recording_id"], normaliser.lang
    changes = normaliser.replacements or normaliser.respellings
    respelt = {RESPELT: True} if changes or is_respelt(record) else {}
    for number, one in enumerate(utterances, 1):
        key = record["id"] if len(utterances) == 1 else f"{record['id']}-{number:04}"
        if one.fault:
            times = (one.begin, one.end, one.doubt) if one.words else ("", "", "")
            names = map(readable, (key, recording, one.passage.name))
            outcome.dropped.append((*names, *times, one.fault, one.text))
            outcome.corpus.drop(readable(key), one.fault)
            continue
        outcome.corpus.add_utterance(
            key,
            recording,
            one.text,
            start=one.begin,
            end=one.end,
            language=None if lang == UNKNOWN_LANGUAGE else lang,
            custom={"doubt": one.doubt} | ({"verse": one.passage.name} if one.passage.name else {}) | respelt,
            alignment={
                "word": [[w.word, w.begin, round(w.end - w.begin, 3), w.confidence] for w in one.words]
            },
            **{name: record.get(name) for name in ("channel", "speaker", "gender")},
        )
