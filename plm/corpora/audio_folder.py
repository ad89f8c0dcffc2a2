"""A folder of recordings, with a text file for each or one list of `NAME:sentence` lines."""

import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from plm.annotations.names import format_of
from plm.audio.files import is_audio
from plm.corpora.corpus import LISTED_TWICE, REPEATED, UNCHECKED, Corpus, ReadOptions
from plm.corpora.listing import corpus_files
from plm.errors import InputError
from plm.files.draft_texts import is_draft
from plm.files.ids import file_ids, name_in
from plm.files.lines import read_lines, read_text


def read(source: Path, options: ReadOptions) -> Corpus:
    """`source` is a folder, or one recording."""
    corpus = Corpus(source, options.needs_text)
    folder, files = (source, corpus_files(source)) if source.is_dir() else (source.parent, [source])
    audio = _find_audio(folder, files, corpus)
    ids, drafts = file_ids(audio), set[str]()
    if options.transcripts and not options.transcripts.is_dir():
        texts = _read_list(corpus.see(options.transcripts), audio, corpus)
    else:
        places = audio
        if options.transcripts:
            files = corpus_files(options.transcripts)
            places = {name: options.transcripts / path.relative_to(folder) for name, path in audio.items()}
        texts = _read_beside(files, options.suffix, places, corpus)
        if options.needs_text and format_of(Path(f"x{options.suffix}")):
            sidecars = {name: places[name].with_name(places[name].stem + options.suffix) for name in texts}
            drafts = {name for name, text in texts.items() if is_draft(text, sidecars[name], audio[name])}
        if options.needs_text and not texts:
            where = f"in {options.transcripts}" if options.transcripts else "beside it"
            raise InputError(
                f"{source}: no recording has a {options.suffix} file {where}; give the text files' suffix "
                "(--suffix), or their folder or a list of NAME:sentence lines (--transcripts)"
            )
    for name, path in audio.items():
        key = ids[name]
        corpus.add_recording(key, path)
        text = " ".join(texts.get(name, "").split())
        if name in drafts:
            corpus.drop(key, UNCHECKED)
        else:
            corpus.add_utterance(key, key, text, speaker=options.speaker_in(name))
    return corpus


def _stem(name: str) -> str:
    return name.rpartition("/")[2]


def _find_audio(folder: Path, files: list[Path], corpus: Corpus) -> dict[str, Path]:
    """Return each recording by its name: its path from the folder, without the suffix."""
    audio: dict[str, Path] = {}
    for path in sorted(filter(is_audio, files), key=lambda path: path.suffix.lower() != ".wav"):
        name = name_in(folder, path)
        if audio.setdefault(name, path) != path:
            corpus.drop_file(path, "another recording has the same name")
    if not audio:
        raise InputError(
            f"{corpus.source}: holds no audio, annotation file, wav.scp or manifest; name a corpus's folder"
        )
    return audio


def _read_beside(files: list[Path], suffix: str, audio: dict[str, Path], corpus: Corpus) -> dict[str, str]:
    """Names that differ only in case or in Unicode form are one name, as they are on Windows and macOS."""
    listed = {_folded(str(path)): path for path in files if _folded(path.name).endswith(_folded(suffix))}
    wanted = {name: path.with_name(path.stem + suffix) for name, path in audio.items()}
    rivals, texts = Counter(_folded(str(path)) for path in wanted.values()), {}
    for name, path in wanted.items():
        if path.is_file():
            texts[name] = read_text(corpus.see(path))
        elif (folded := _folded(str(path))) in listed and rivals[folded] == 1:
            texts[name] = read_text(corpus.see(listed[folded]))
    for path in listed.values():
        if not (corpus.has_seen(path) or is_audio(path)):
            corpus.pass_over_file(path, "text files with no recording of their name")
    return texts


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _read_list(path: Path, audio: dict[str, Path], corpus: Corpus) -> dict[str, str]:
    stems = Counter(map(_stem, audio))
    names = {_stem(name): name for name in audio if stems[_stem(name)] == 1} | {name: name for name in audio}
    texts = defaultdict(list)
    for number, line in read_lines(path):
        line = line.strip()
        if line.startswith((";", "#")):
            corpus.passed_over.leave_out("comment lines", line, f"line {number}")
        if not line or line.startswith((";", "#")):
            continue
        listed, colon, text = (part.strip() for part in line.partition(":"))
        if not colon:
            raise InputError(f"{path}:{number}: expected NAME:sentence, found {line[:60]!r}")
        listed = unicodedata.normalize("NFC", listed)
        if is_audio(Path(listed)):
            listed = listed.rpartition(".")[0]
        if listed in names:
            texts[names[listed]].append(text)
        elif stems[listed]:
            corpus.drop(listed, "several recordings have that name; list its path in the folder")
        else:
            corpus.drop(listed, "the transcript has no audio")
    for name, said in texts.items():
        if len({unicodedata.normalize("NFC", one) for one in said}) > 1:
            corpus.see(audio.pop(name))
            corpus.dropped.leave_out(LISTED_TWICE, name, times=len(said))
        elif len(said) > 1:
            corpus.passed_over.leave_out(REPEATED, name, times=len(said) - 1)
    return {name: said[0] for name, said in texts.items()}
