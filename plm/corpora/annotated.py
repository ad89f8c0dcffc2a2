"""ELAN and Praat files, one or a folder of them, each with the recording that it annotates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

from plm.annotations import elan, textgrid
from plm.annotations.document import Document, Media
from plm.annotations.names import format_of, uncompressed
from plm.audio.files import is_audio
from plm.corpora.corpus import Corpus, ReadOptions
from plm.corpora.tiers import FilledTier, choose_tiers
from plm.files.folders import find_files
from plm.files.ids import file_ids, name_in

_READERS = {"eaf": elan.read_tiers, "textgrid": textgrid.read_tiers}


def _format(path: Path) -> str:
    return format_of(uncompressed(path)) or ""


def recognises(path: Path) -> bool:
    return _format(path) in _READERS


def read(source: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(source, options.needs_text)
    folder = source if source.is_dir() else source.parent
    paths: dict[str, Path] = {}
    found = filter(recognises, find_files(source)) if source.is_dir() else [source]
    for path in sorted(found, key=_format):
        name = name_in(folder, uncompressed(path))
        if paths.setdefault(name, path) != path:
            corpus.drop(path.name, "another annotation file has the same name")
    documents = {path: _READERS[_format(path)](path) for path in paths.values()}
    ids, finder, used = file_ids(paths, only_namesakes=True), _Finder(folder), set()
    for (name, path), tiers in zip(
        paths.items(), choose_tiers(source, documents, options.tiers), strict=True
    ):
        key, document = ids[name], documents[path]
        audio, offset = next(
            (m for m in finder.candidates(path, document) if corpus.add_recording(key, m[0])), (None, 0.0)
        )
        used |= {
            _fold(Path(place).stem) for place in (str(audio), *(p for m in document.media for p in m.places))
        }
        if not tiers:
            corpus.drop(path.name, "the file has no text on the chosen tiers")
        elif audio is None:
            wanted = next((Path(p).name for m in document.media for p in m.places), f"{Path(name).name}.wav")
            reason = "the recording is missing or unreadable; put it beside the annotation file"
            corpus.drop_unreadable(f"{wanted} for {path.name}", reason)
        else:
            _add_tiers(corpus, key, tiers, offset, options.speaker_in(name))
    if source.is_dir():
        for stem in sorted(finder.by_stem.keys() - used):
            corpus.drop(finder.by_stem[stem][0].name, "the recording has no annotation file")
    return corpus


def _add_tiers(
    corpus: Corpus, recording: str, tiers: Sequence[FilledTier], offset: float, named: str | None
) -> None:
    several, number = len(tiers) > 1, 0
    for tier in tiers:
        speaker = "_".join(normalize("NFC", tier.speaker or (tier.name if several else named or "")).split())
        for segment in tier.segments:
            number += 1
            key = f"{recording}-{number:05}"
            if not segment.timed:
                corpus.drop(key, "the annotation is not aligned with the recording")
                continue
            corpus.add_utterance(
                key,
                recording,
                " ".join(normalize("NFC", segment.text).split()),
                start=round(segment.begin + offset, 8),
                end=segment.end + offset,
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

    def candidates(self, path: Path, document: Document) -> Iterator[tuple[Path, float]]:
        """Files to try in turn, each with its time offset."""
        here = path.parent
        if here not in self._beside:
            self._beside[here] = _index(sorted(here.iterdir()))
        namesake = Media((uncompressed(path).name,), document.media[0].offset if document.media else 0.0)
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
                    if len({one.parent for one in paths}) == 1:
                        yield from ((one, media.offset) for one in paths)


def _index(paths: Sequence[Path]) -> defaultdict[str, list[Path]]:
    index = defaultdict(list)
    for path in sorted(filter(is_audio, paths), key=lambda path: path.suffix.lower() != ".wav"):
        index[_fold(path.stem)].append(path)
    return index
