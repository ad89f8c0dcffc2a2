"""IARPA Babel language packs: a whole pack, or one split's folder with `audio` and `transcription`.

Ids and speakers are named as in Lhotse's recipe. That recipe is not called, since it fails on splits without
transcripts, leaves markup in and needs sph2pipe.
"""

from collections.abc import Iterator
from pathlib import Path

import regex

from plm.corpora.corpus import Corpus, ReadOptions
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.text.markup import read_babel

SPEECH = "conversational"
TRANSCRIBED = ("training", "dev")
LEXICON = "reference_materials/lexicon.txt"  # under SPEECH

_DEPTH = 4  # of folders that an archive may wrap round a pack
_AUDIO_SUFFIXES = (".wav", ".flac", ".sph")  # a converted copy wins
_NAME = regex.compile(r"BABEL_[^_]+_(\d+)_([^_]+)_(\d+)_(\d+)_(.+)")
_TIME = regex.compile(r"\[(\d{1,9}(?:\.\d*)?)\]")
_SPHERE_HEADER_BYTES = 1024


def recognises(path: Path) -> bool:
    return _is_split(path) or bool(_packs(path))


def find_pack(folder: Path) -> Path | None:
    """The `conversational` folder that is, or lies under, `folder`."""
    packs = _packs(folder)
    if len(packs) > 1:
        raise InputError(f"{folder}: holds several Babel packs, {packs[0]} and {packs[1]}; name one of them")
    return packs[0] if packs else None


def language_codes(pack: Path) -> set[int]:
    """Babel's numbers for the languages of the training transcripts."""
    names = (_NAME.fullmatch(path.stem) for path in _transcripts(pack / "training"))
    return {int(name[1]) for name in names if name}


def read(path: Path, options: ReadOptions) -> Corpus:
    """Of a whole pack, `training` and `dev` are read. Each supervision names its own in `custom`."""
    pack = None if _is_split(path) else find_pack(path)
    corpus = Corpus(path, options.needs_text)
    for split in [pack / name for name in TRANSCRIBED] if pack else [path]:
        for transcript in _transcripts(split):
            _add_call_side(corpus, corpus.see(transcript), split)
    return corpus


def _is_split(path: Path) -> bool:
    return (path / "audio").is_dir() and any(_NAME.fullmatch(file.stem) for file in _transcripts(path))


def _packs(folder: Path) -> list[Path]:
    if folder.name == SPEECH and _is_split(folder / "training"):
        return [folder]
    for depth in range(_DEPTH + 1):
        found = [path for path in folder.glob(f"{'*/' * depth}{SPEECH}") if _is_split(path / "training")]
        if found:
            return sorted(found)
    return []


def _transcripts(split: Path) -> list[Path]:
    return sorted(path for path in split.glob("transcription/*.txt") if not path.name.startswith("."))


def _add_call_side(corpus: Corpus, transcript: Path, split: Path) -> None:
    recording = transcript.stem
    if not (name := _NAME.fullmatch(recording)):
        return corpus.drop_file(transcript, "the file is not named as a Babel transcript")
    language, call, date, time, side = name.groups()
    speaker = f"{language}_{call}_{'B' if side == 'outLine' else 'A'}"
    candidates = (split / "audio" / f"{recording}{suffix}" for suffix in _AUDIO_SUFFIXES)
    if audio := next(filter(Path.is_file, candidates), None):
        _refuse_shorten(audio)
        corpus.add_recording(recording, audio)
    if not (segments := list(_segments(transcript))):
        corpus.drop_file(transcript, "the file holds no text")
    for start, end, written in segments:
        key = f"{speaker}_{date}_{time}_{int(100 * start):06}"
        if key in corpus.supervisions:  # two time marks within a hundredth of a second
            key += f"_{len(corpus.supervisions)}"
        reading = read_babel(written)
        if end is None:
            corpus.drop(key, "the last text of the file has no time mark after it")
        elif spoken := reading.with_holes:
            for reason, note in reading.notes:
                corpus.passed_over.leave_out(reason, note)
            custom = {"raw_text": written, "babel_split": split.name}
            corpus.add_utterance(key, recording, spoken, start=start, end=end, speaker=speaker, custom=custom)
        else:
            corpus.drop(key, "the segment holds only silence, noise or other markup")


def _segments(transcript: Path) -> Iterator[tuple[float, float | None, str]]:
    """Each text with the time marks on either side of it."""
    start: float | None = None
    texts: list[str] = []
    for number, line in read_lines(transcript):
        if mark := _TIME.fullmatch(line.strip()):
            if texts and start is not None:
                yield start, float(mark[1]), " ".join(texts)
            start, texts = float(mark[1]), []
        elif line.strip():
            if start is None:
                raise InputError(
                    f"{transcript}:{number}: expected a time mark such as [0.000], found {line[:60]!r}"
                )
            texts.append(line.strip())
    if texts and start is not None:
        yield start, None, " ".join(texts)


def _refuse_shorten(audio: Path) -> None:
    with audio.open("rb") as file:
        header = file.read(_SPHERE_HEADER_BYTES)
    if header.startswith(b"NIST_1A") and b"embedded-shorten" in header:
        raise InputError(
            f"{audio}: this SPHERE file is compressed with shorten, which is not read; "
            "convert each such file to a .wav of the same name beside it, with ffmpeg or sph2pipe"
        )
