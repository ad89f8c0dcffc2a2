"""A speech corpus as readers build it: the records of Lhotse's manifests, and what was dropped.

The records are plain dictionaries, since importing Lhotse imports torch.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import regex

from plm.annotations.spans import Stretch, Timeline
from plm.audio.files import AudioInfo, probe
from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.names import readable
from plm.text.normalise import Normaliser

Record = dict[str, Any]

FOUND_CHANNEL = "found_channel"  # in a supervision's `custom`: plm chose its channel, and not the user
CORRECTED = "corrected"  # likewise: it is a draft that a person checked, or came in a file of such
PLACE = "place"  # likewise, if it is asked for: its annotation file, and its times in that

NO_TEXT = "the transcript is missing or empty"
UNCHECKED = "it is an unchecked draft of plm's; correct it, or if it is right, mark it with `plm mark`"
LISTED_TWICE = "it is listed with two different transcripts"
REPEATED = "repeats of an utterance that is listed already"
UNUSED_RECORDING = "recordings that no transcript names"

END_TOLERANCE = 0.5  # seconds by which a segment may overrun its recording and be cut, as in Kaldi
TOUCHING_SECONDS = 0.1  # two stretches may share this much and be different speech, since times are not exact


@dataclass(frozen=True)
class ReadOptions:
    transcripts: Path | None = None  # for a folder of audio: `NAME:sentence` lines, or a folder of text files
    suffix: str = ".txt"  # of the text file beside each recording
    speaker: str = ""  # a regular expression that finds the speaker in a recording's name
    needs_text: bool = True  # if not, an utterance without a transcript is kept, with empty text
    tiers: tuple[str, ...] = ()  # names or glob patterns of the ELAN or Praat tiers that are transcripts
    command_audio: Path | None = None  # if given, commands in `wav.scp` are run and their output kept here
    keeps_holes: bool = False  # a transcript with unwritten speech is kept, for the aligner to cut round it
    keeps_places: bool = False  # each annotation's PLACE is noted
    around: tuple[Path, ...] = ()  # a recipe's folders of audio; corrected files in them are for training
    apart: tuple[Path, ...] = ()  # but for those in these sources, such as dev and test, which have their own

    def __post_init__(self) -> None:
        try:
            regex.compile(self.speaker)
        except regex.error as error:
            raise InputError(f"speaker {self.speaker!r}: not a regular expression: {error}") from error

    def speaker_in(self, name: str) -> str | None:
        """Return the speaker in a recording's name, which is its path in the corpus without the suffix."""
        searched = name if "/" in self.speaker else name.rpartition("/")[2]
        match = regex.search(self.speaker, searched) if self.speaker else None
        return match[match.lastindex or 0] if match else None


@dataclass
class Corpus:
    source: Path
    needs_text: bool = True
    normaliser: Normaliser | None = None  # as it was worked out for these transcripts
    recordings: dict[str, Record] = field(default_factory=dict)
    supervisions: dict[str, Record] = field(default_factory=dict)
    dropped: Tally = field(default_factory=Tally)  # speech and transcripts that cannot be used
    passed_over: Tally = field(default_factory=Tally)  # all else that was not used, such as other tiers
    seen_files: set[str] = field(default_factory=set)  # those read or counted, by their absolute paths
    sought_audio: set[Path] = field(default_factory=set)  # where recordings were looked for in vain
    has_unreadable_audio: bool = False  # something was dropped for that reason

    def add_recording(self, key: str, audio: Path, info: AudioInfo | None = None) -> None:
        """Add it if its audio can be read. If not, its utterances are dropped as they come."""
        self.see(audio)
        if info := info or probe(audio):
            self.recordings[key] = recording_record(key, [(audio, list(range(info.channels)))], info)

    def locate_audio(self, name: str, folder: Path) -> Path:
        """A relative path starts at the folder that lists it, one or two above, or the working folder."""
        places = [base / name for base in (folder, *folder.resolve().parents[:2], Path())]
        # Path's is_file raises on a name that is too long.
        if found := next(filter(os.path.isfile, places), None):
            return found
        self.sought_audio.update(places)
        return Path(name)

    def add_utterance(
        self,
        key: str,
        recording: str,
        text: str,
        *,
        start: float = 0,
        end: float | None = None,
        **fields: Any,
    ) -> None:
        """Add it, or note why not. `fields` are those of a Lhotse supervision, such as `speaker`."""
        if key in self.supervisions:
            raise InputError(f"{self.source}: two utterances are named {key!r}; rename one")
        if recording not in self.recordings:
            self.has_unreadable_audio = True
            return self.drop(key, "the audio is missing or unreadable")
        length = self.recordings[recording]["duration"]
        end = length if end is None else end
        if not (0 <= start < min(end, length) and end <= length + END_TOLERANCE):
            return self.drop(key, "the times are empty or outside the recording")
        if self.needs_text and not text.strip():
            return self.drop(key, NO_TEXT)
        channels = self.recordings[recording].get("channel_ids", [0])
        if (composed := unicodedata.normalize("NFC", text)) != text:  # drafts follow her keyboard
            fields["custom"] = {"raw_text": text.strip()} | (fields.get("custom") or {})
        self.supervisions[key] = {
            "id": key,
            "recording_id": recording,
            "start": start,
            "duration": round(min(end, length) - start, 8),
            "channel": channels if len(channels) > 1 else channels[0],  # several are mixed
            "text": composed.strip(),
            **{name: value for name, value in fields.items() if value is not None},
        }

    def drop(self, key: str, reason: str, place: str = "") -> None:
        self.supervisions.pop(key, None)
        self.dropped.leave_out(reason, key, place)

    def see(self, path: Path) -> Path:
        """Note that a file is accounted for, and return it."""
        self.seen_files.add(os.path.abspath(path))  # noqa: PTH100  (links keep their names)
        return path

    def has_seen(self, path: Path) -> bool:
        return os.path.abspath(path) in self.seen_files  # noqa: PTH100

    def name_of(self, path: Path) -> str:
        """Return a file's path from the corpus's folder, for a message."""
        return readable(os.path.relpath(path, self.source if self.source.is_dir() else self.source.parent))

    def drop_file(self, path: Path, reason: str) -> None:
        self.dropped.leave_out(reason, self.name_of(self.see(path)))

    def pass_over_file(self, path: Path, reason: str) -> None:
        self.passed_over.leave_out(reason, self.name_of(self.see(path)))

    def audio_of(self, recording: str) -> Path:
        return Path(self.recordings[recording]["sources"][0]["source"])

    def timelines(self) -> dict[str, Timeline[Stretch]]:
        """Return the transcribed stretches of each sound file, by its real path."""
        spans, by_file = defaultdict(list), defaultdict[str, list[Stretch]](list)
        for record in self.supervisions.values():
            spans[record["recording_id"]].append(span_of(record))
        for key, own in spans.items():
            by_file[os.path.realpath(self.audio_of(key))] += own
        return {file: Timeline(own) for file, own in by_file.items()}

    def recordings_of(self, supervisions: Iterable[Record]) -> list[Record]:
        return [self.recordings[key] for key in sorted({record["recording_id"] for record in supervisions})]

    def describe_dropped(self) -> list[str]:
        return self.dropped.describe_left_out("dropped")

    def describe_unused(self) -> list[str]:
        """Return a line for each reason why some of the input was dropped or passed over."""
        return [*self.describe_dropped(), *self.passed_over.describe_left_out("passed over")]

    def require_utterances(self) -> None:
        if not self.supervisions:
            raise InputError(
                "; ".join([f"{self.source}: holds no usable utterance", *self.describe_unused()])
            )


def span_of(supervision: Record) -> Stretch:
    return Stretch(supervision["start"], supervision["start"] + supervision["duration"])


def recording_record(key: str, files: Sequence[tuple[Path, list[int]]], info: AudioInfo) -> Record:
    """Return a Lhotse recording, given each file with the numbers of its channels."""
    return {
        "id": key,
        "sources": [{"type": "file", "channels": ids, "source": str(path.absolute())} for path, ids in files],
        "sampling_rate": info.rate,
        "num_samples": info.frames,
        "duration": info.frames / info.rate,
        "channel_ids": sorted(channel for _, ids in files for channel in ids),
    }


def describe(supervisions: Iterable[Record]) -> str:
    records = list(supervisions)
    hours = sum(record["duration"] for record in records) / 3600
    words = sum(len(record["text"].split()) for record in records)
    speakers = len({record["speaker"] for record in records if "speaker" in record})
    who = {0: "speakers not named", 1: "1 speaker"}.get(speakers, f"{speakers} speakers")
    return f"{len(records)} utterances, {words} words, {hours:.2f} hours, {who}"
