"""ELAN and Praat files, one or a folder of them, each with the recording that it annotates."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from plm.audio.files import is_audio
from plm.corpora import elan, textgrid
from plm.corpora.corpus import Corpus, ReadOptions
from plm.corpora.tiers import Document, Media, Tier, choose_tiers
from plm.files.folders import find_files

_READERS = {".eaf": elan.read_document, ".textgrid": textgrid.read_document}


def _plain(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path


def recognises(path: Path) -> bool:
    return _plain(path).suffix.lower() in _READERS


def read(source: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(source, options.needs_text)
    folder = source if source.is_dir() else source.parent
    paths: dict[str, Path] = {}
    found = filter(recognises, find_files(source)) if source.is_dir() else [source]
    for path in sorted(found, key=lambda path: _plain(path).suffix.lower()):
        name = normalize("NFC", _plain(path).relative_to(folder).with_suffix("").as_posix())
        if paths.setdefault(name, path) != path:
            corpus.drop(path.name, "another annotation file has the same name")
    documents = [_READERS[_plain(path).suffix.lower()](path) for path in paths.values()]
    stems = Counter(Path(name).name for name in paths)
    finder, used = _Finder(folder), set()
    for name, document, tiers in zip(
        paths, documents, choose_tiers(source, documents, options.tiers), strict=True
    ):
        key = "_".join((name.replace("/", "-") if stems[Path(name).name] > 1 else Path(name).name).split())
        audio, offset = next(
            (m for m in finder.candidates(document) if corpus.add_recording(key, m[0])), (None, 0.0)
        )
        used |= {
            _fold(Path(place).stem) for place in (str(audio), *(p for m in document.media for p in m.places))
        }
        if not tiers:
            corpus.drop(document.path.name, "the file has no text on the chosen tiers")
        elif audio is None:
            wanted = next((Path(p).name for m in document.media for p in m.places), f"{Path(name).name}.wav")
            reason = "the recording is missing or unreadable; put it beside the annotation file"
            corpus.drop(f"{wanted} for {document.path.name}", reason)
        else:
            _add_tiers(corpus, key, tiers, offset, options.speaker_in(name))
    if source.is_dir():
        for stem in sorted(finder.by_stem.keys() - used):
            corpus.drop(finder.by_stem[stem][0].name, "the recording has no annotation file")
    return corpus


def _add_tiers(
    corpus: Corpus, recording: str, tiers: Sequence[Tier], offset: float, named: str | None
) -> None:
    several, number = len(tiers) > 1, 0
    for tier in tiers:
        speaker = "_".join(normalize("NFC", tier.speaker or (tier.name if several else named or "")).split())
        for start, end, text in tier.annotations:
            number += 1
            key = f"{recording}-{number:05}"
            if start is None or end is None:
                corpus.drop(key, "the annotation is not aligned with the recording")
                continue
            corpus.add_utterance(
                key,
                recording,
                " ".join(normalize("NFC", text).split()),
                start=round(start + offset, 8),
                end=end + offset,
                speaker=speaker or None,
                custom={"tier": tier.name},
            )


def _fold(name: str) -> str:
    return normalize("NFC", name).casefold()


class _Finder:
    """Finds recordings that were moved, converted, or renamed along with their annotation file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._beside: dict[Path, defaultdict[str, list[Path]]] = {}

    @cached_property
    def by_stem(self) -> defaultdict[str, list[Path]]:
        return _index(find_files(self.folder))

    def candidates(self, document: Document) -> Iterator[tuple[Path, float]]:
        """Files to try in turn, each with its time offset."""
        here = document.path.parent
        if here not in self._beside:
            self._beside[here] = _index(sorted(here.iterdir()))
        namesake = Media((_plain(document.path).name,), document.media[0].offset if document.media else 0.0)
        for media in document.media:
            yield from ((here / p, media.offset) for p in media.places if not Path(p).is_absolute())
            for place in map(Path, media.places):
                beside = self._beside[here].get(_fold(place.stem), [])
                yield from ((p, media.offset) for p in beside if _fold(p.name) == _fold(place.name))
            yield from ((Path(p), media.offset) for p in media.places if Path(p).is_absolute())
        for anywhere in (False, True):
            for media in (*document.media, namesake):
                for place in map(Path, media.places):
                    paths = (self.by_stem if anywhere else self._beside[here]).get(_fold(place.stem), [])
                    if len({path.parent for path in paths}) == 1:
                        yield from ((path, media.offset) for path in paths)


def _index(paths: Sequence[Path]) -> defaultdict[str, list[Path]]:
    index = defaultdict(list)
    for path in sorted(filter(is_audio, paths), key=lambda path: path.suffix.lower() != ".wav"):
        index[_fold(path.stem)].append(path)
    return index
