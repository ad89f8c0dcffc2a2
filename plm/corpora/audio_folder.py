"""A folder of recordings, with a text file beside each or one list of `NAME:sentence` lines."""

import unicodedata
from collections import Counter
from pathlib import Path

import regex

from plm.corpora.corpus import Corpus, ReadOptions
from plm.errors import InputError
from plm.files.lines import read_lines, read_text

AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".sph"})


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(folder: Path, options: ReadOptions) -> Corpus:
    audio = _find_audio(folder)
    corpus = Corpus(folder, options.needs_text)
    stems_differ = len(set(map(_stem, audio))) == len(audio)
    if options.transcripts:
        texts = _read_list(options.transcripts, audio, corpus)
    else:
        beside = {name: path.with_name(path.stem + options.suffix) for name, path in audio.items()}
        texts = {name: read_text(path) for name, path in beside.items() if path.is_file()}
        if options.needs_text and not texts:
            raise InputError(
                f"{folder}: no recording has a {options.suffix} file beside it; give the text files' suffix "
                "(--suffix), or a list of NAME:sentence lines (--transcripts)"
            )
    speaker = _speaker_pattern(options.speaker)
    for name, path in audio.items():
        key = "_".join((_stem(name) if stems_differ else name.replace("/", "-")).split())
        match = speaker.search(name if "/" in options.speaker else _stem(name)) if speaker else None
        corpus.add_recording(key, path)
        corpus.add_utterance(
            key,
            key,
            " ".join(texts.get(name, "").split()),
            speaker=match[match.lastindex or 0] if match else None,
        )
    return corpus


def _stem(name: str) -> str:
    return name.rpartition("/")[2]


def _find_audio(folder: Path) -> dict[str, Path]:
    """Each recording by its name: its path from the folder, without the suffix."""
    audio: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.suffix.lower() in AUDIO_SUFFIXES and not any(part.startswith(".") for part in relative.parts):
            name = unicodedata.normalize("NFC", relative.with_suffix("").as_posix())
            if audio.setdefault(name, path) != path:
                raise InputError(f"{path}: {audio[name].name} has the same name; keep one of them here")
    if not audio:
        raise InputError(f"{folder}: holds no wav.scp, Lhotse manifest or audio file; name a corpus's folder")
    return audio


def _read_list(path: Path, audio: dict[str, Path], corpus: Corpus) -> dict[str, str]:
    stems = Counter(map(_stem, audio))
    names = {_stem(name): name for name in audio if stems[_stem(name)] == 1} | {name: name for name in audio}
    texts: dict[str, str] = {}
    for number, line in read_lines(path):
        line = unicodedata.normalize("NFC", line).strip()
        if not line or line.startswith((";", "#")):
            continue
        listed, colon, text = (part.strip() for part in line.partition(":"))
        if not colon:
            raise InputError(f"{path}:{number}: expected NAME:sentence, found {line[:60]!r}")
        if Path(listed).suffix.lower() in AUDIO_SUFFIXES:
            listed = listed.rpartition(".")[0]
        if listed not in names:
            corpus.drop(listed, "the transcript has no audio")
        elif texts.setdefault(names[listed], text) != text and names[listed] in audio:
            del audio[names[listed]]
            corpus.drop(listed, "it is listed with two different transcripts")
    return texts


def _speaker_pattern(pattern: str) -> regex.Pattern[str] | None:
    try:
        return regex.compile(pattern) if pattern else None
    except regex.error as error:
        raise InputError(f"speaker {pattern!r}: not a regular expression: {error}") from error
