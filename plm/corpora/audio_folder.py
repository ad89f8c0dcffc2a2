"""A folder of recordings, with a text file beside each or one list of `NAME:sentence` lines."""

import unicodedata
from collections import Counter
from pathlib import Path

from plm.audio.files import is_audio
from plm.corpora.corpus import Corpus, ReadOptions
from plm.errors import InputError
from plm.files.folders import find_files
from plm.files.ids import file_ids, name_in
from plm.files.lines import read_lines, read_text


def read(source: Path, options: ReadOptions) -> Corpus:
    """`source` is a folder, or one recording."""
    corpus = Corpus(source, options.needs_text)
    audio = _find_audio(source, corpus)
    ids = file_ids(audio)
    if options.transcripts:
        texts = _read_list(options.transcripts, audio, corpus)
    else:
        beside = {name: path.with_name(path.stem + options.suffix) for name, path in audio.items()}
        texts = {name: read_text(path) for name, path in beside.items() if path.is_file()}
        if options.needs_text and not texts:
            raise InputError(
                f"{source}: no recording has a {options.suffix} file beside it; give the text files' suffix "
                "(--suffix), or a list of NAME:sentence lines (--transcripts)"
            )
    for name, path in audio.items():
        key = ids[name]
        corpus.add_recording(key, path)
        text = " ".join(unicodedata.normalize("NFC", texts.get(name, "")).split())
        corpus.add_utterance(key, key, text, speaker=options.speaker_in(name))
    return corpus


def _stem(name: str) -> str:
    return name.rpartition("/")[2]


def _find_audio(source: Path, corpus: Corpus) -> dict[str, Path]:
    """Return each recording by its name: its path from the folder, without the suffix."""
    folder, paths = (source, find_files(source)) if source.is_dir() else (source.parent, [source])
    audio: dict[str, Path] = {}
    for path in sorted(filter(is_audio, paths), key=lambda path: path.suffix.lower() != ".wav"):
        name = name_in(folder, path)
        if audio.setdefault(name, path) != path:
            corpus.drop(path.name, "another recording has the same name")
    if not audio:
        raise InputError(
            f"{source}: holds no audio, annotation file, wav.scp or manifest; name a corpus's folder"
        )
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
        if is_audio(Path(listed)):
            listed = listed.rpartition(".")[0]
        if listed not in names:
            corpus.drop(listed, "the transcript has no audio")
        elif texts.setdefault(names[listed], text) != text and names[listed] in audio:
            del audio[names[listed]]
            corpus.drop(listed, "it is listed with two different transcripts")
    return texts
