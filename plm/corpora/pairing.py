"""Finding the recording of each ELAN or Praat file, in a project that was moved, converted or rearranged.

Recorders and field workers give many recordings one name, so a name alone counts only beside the file.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import regex

from plm.annotations.document import Document, Media
from plm.annotations.names import WITH_TIERS, format_of, uncompressed
from plm.audio.files import AudioInfo, is_audio, probe
from plm.corpora.corpus import END_TOLERANCE
from plm.corpora.listing import corpus_files

MISSING = "the recording is missing or unreadable; put it beside the annotation file"
TOO_SHORT = "the recording ends before its annotations do, so it may be another"
NAMESAKE = "a recording has that name, but may be another; put the right one beside the annotation file"

_STRAY_SHARE = 0.05  # of the annotations, which may overrun a recording that is linked or lies beside them
_SAYMORE_COPY = "_standardaudio"  # ends the name of the WAV that SayMore makes of other media
# These words of a folder's name tell what kind of file it holds, and not which session.
_KIND = regex.compile(
    r"(?:audio|aufnahme|an+ota|enregistr|grab|grava|record|rekaman|tran?s[ck]ri|sound|sonido|video|text)\w*"
    r"|wave?s?|mp|flac|media|sons?|elan|eafs?|praat|grids?|files?|data|originals?|raw|аудио|записи"
)

Place = frozenset[str]


class Pair(NamedTuple):
    audio: Path
    offset: float  # the time in the recording that the annotations call zero
    info: AudioInfo
    others: tuple["Pair", ...] = ()  # its other linked recordings, such as one for each speaker


class Unpaired(NamedTuple):
    audio: Path  # the recording that was wanted, or was refused
    reason: str


def stem_of(path: Path) -> str:
    """Return what a recording's name has in common with those of its copies and its annotation files."""
    name = normalize("NFC", uncompressed(path).stem).casefold().removesuffix(".annotations")
    return (Path(name).stem if is_audio(Path(name)) else name).removesuffix(_SAYMORE_COPY)


def find_recordings(folder: Path, documents: Mapping[Path, Document]) -> dict[Path, Pair | Unpaired]:
    """Give each annotation file in `folder` the recording that is surely its own, or say why it has none."""
    finder = _Finder(folder, documents)
    for candidates in (finder.linked, finder.beside, finder.elsewhere):
        is_guess = candidates == finder.elsewhere
        found = {path: finder.first(path, candidates(path), is_guess=is_guess) for path in finder.unpaired}
        finder.settle({path: pair for path, pair in found.items() if pair})
    return {
        path: finder.with_others(path) if path in finder.pairs else finder.why_none(path)
        for path in documents
    }


class _Finder:
    def __init__(self, folder: Path, documents: Mapping[Path, Document]) -> None:
        self._folder, self._documents = folder, documents
        self.pairs: dict[Path, Pair] = {}
        self._owners: defaultdict[str, list[Path]] = defaultdict(list)  # of each recording, by its real path
        self._refused: dict[Path, Unpaired] = {}
        self._probe = cache(probe)
        self._audio_in = cache(lambda here: _by_stem(filter(is_audio, here.iterdir())))

    @property
    def unpaired(self) -> list[Path]:
        return [path for path in self._documents if path not in self.pairs]

    def settle(self, pairs: Mapping[Path, Pair]) -> None:
        self.pairs |= pairs
        for path, pair in pairs.items():
            self._owners[os.path.realpath(pair.audio)].append(path)

    def with_others(self, path: Path) -> Pair:
        pair = self.pairs[path]
        wanted = self._linked_stems(path) - {stem_of(pair.audio)}
        by_stem = defaultdict(list)
        for audio, offset in chain(self.linked(path), self.beside(path)) if wanted else ():
            if stem_of(audio) in wanted:
                by_stem[stem_of(audio)].append((audio, offset))
        others = (self.first(path, candidates, is_guess=False) for candidates in by_stem.values())
        return pair._replace(others=tuple(filter(None, others)))

    def _linked_stems(self, path: Path) -> set[str]:
        return {stem_of(Path(place)) for media in self._documents[path].media for place in media.places}

    def why_none(self, path: Path) -> Unpaired:
        links = (place for media in self._documents[path].media for place in media.places)
        wanted = next(links, uncompressed(path).with_suffix(".wav").name)
        return self._refused.get(path) or Unpaired(path.parent / Path(wanted).name, MISSING)

    def first(self, path: Path, candidates: Iterable[tuple[Path, float]], *, is_guess: bool) -> Pair | None:
        """Return the first candidate that can be read, and is long enough."""
        for audio, offset in candidates:
            if info := self._probe(audio):
                if _fits(self._documents[path], info.frames / info.rate - offset, exactly=is_guess):
                    return Pair(audio, offset, info)
                self._refused.setdefault(path, Unpaired(audio, TOO_SHORT))
            elif os.path.isfile(audio):  # noqa: PTH113  (Path's raises on a name that is too long)
                self._refused.setdefault(path, Unpaired(audio, MISSING))
        return None

    def linked(self, path: Path) -> Iterator[tuple[Path, float]]:
        """Yield the files that it links to: by a relative path, by name beside it, by an absolute path."""
        for media in self._documents[path].media:
            places = list(map(Path, media.places))
            yield from ((path.parent / one, media.offset) for one in places if not one.is_absolute())
            for place in places:
                beside = self._audio_in(path.parent).get(stem_of(place), [])
                yield from ((one, media.offset) for one in beside if _folded(one) == _folded(place))
            yield from ((one, media.offset) for one in places if one.is_absolute())

    def beside(self, path: Path) -> Iterator[tuple[Path, float]]:
        """Yield those beside it that were converted, or renamed along with it."""
        for stem, offset in self._stems(path).items():
            for audio in self._audio_in(path.parent).get(stem, []):
                if self._is_free(path, audio):
                    yield audio, offset

    def elsewhere(self, path: Path) -> Iterator[tuple[Path, float]]:
        """Yield those in another folder, where no other recording or annotation file fits as well."""
        for stem, offset in self._stems(path).items():
            namesakes = self._audio.get(stem, [])
            nearness = {audio: self._nearness(path, audio) for audio in namesakes}
            best = max(nearness.values(), default=0)
            nearest = [audio for audio in namesakes if nearness[audio] == best]
            places = {self._place(audio) for audio in nearest}
            are_copies = len(places) == 1 and len(nearest) == len({_folded(audio) for audio in nearest})
            if best and are_copies and not any(self._has_rival(path, audio, best) for audio in nearest):
                yield from ((audio, offset) for audio in nearest)
            elif nearest:
                self._refused.setdefault(path, Unpaired(nearest[0], NAMESAKE))

    def _stems(self, path: Path) -> dict[str, float]:
        """Return the names that its recording may have, each with its offset."""
        media = self._documents[path].media if path in self._documents else ()
        stems: dict[str, float] = {}
        for places, offset in (*media, Media((path.name,), media[0].offset if media else 0.0)):
            for place in places:
                stems.setdefault(stem_of(Path(place)), offset)
        return stems

    def _is_free(self, path: Path, audio: Path) -> bool:
        """A file that links to one recording does not take another that belongs to some other file."""
        links = self._linked_stems(path)
        return not links or stem_of(audio) in links or not self._owners[os.path.realpath(audio)]

    def _has_rival(self, path: Path, audio: Path, nearness: int) -> bool:
        rivals = (other for other in self._wanting[stem_of(audio)] if other not in self.pairs)
        claimants = [
            *self._owners[os.path.realpath(audio)],
            *(other for other in rivals if self._nearness(other, audio) >= nearness),
        ]
        return not self._is_free(path, audio) or any(
            self._place(one) != self._place(path) for one in claimants
        )

    def _nearness(self, path: Path, audio: Path) -> int:
        """Return 2 if their folders are of one session, 1 if they may be, and 0 if they are of two."""
        own, theirs = self._place(path), self._place(audio)
        media = self._documents[path].media if path in self._documents else ()
        links = [Path(place).parent for one in media for place in one.places]
        if own == theirs or (theirs - own and any(theirs <= own | _place(link) for link in links)):
            return 2
        numbered = [_is_numbered(theirs - own), any(_is_numbered(_place(Path(one.name))) for one in links)]
        return int(theirs < own or (own < theirs and not all(numbered)))

    def _place(self, path: Path) -> Place:
        return _place(path.parent.relative_to(self._folder))

    @cached_property
    def _files(self) -> list[Path]:
        return corpus_files(self._folder)

    @cached_property
    def _audio(self) -> dict[str, list[Path]]:
        return _by_stem(filter(is_audio, self._files))

    @cached_property
    def _wanting(self) -> defaultdict[str, list[Path]]:
        """The annotation files that may want a recording of each name, those not being read too."""
        wanting = defaultdict(list)
        for path in self._files:
            if format_of(uncompressed(path)) in WITH_TIERS:
                for stem in self._stems(path):
                    wanting[stem].append(path)
        return wanting


@cache
def _place(folder: Path) -> Place:
    """Return what a path says of the session: `2021/audio` and `elan/2021` are one place."""
    names = (
        regex.findall(r"[\p{L}\p{M}]+|\d+", _folded(Path(name)).replace("mp3", "mp")) for name in folder.parts
    )
    return frozenset(" ".join(word for word in words if not _KIND.fullmatch(word)) for words in names) - {""}


def _is_numbered(place: Place) -> bool:
    return any(map(str.isdigit, "".join(place)))


def _folded(path: Path) -> str:
    return normalize("NFC", path.name).casefold()


def _by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in sorted(paths, key=lambda path: (path.suffix.lower() != ".wav", path)):
        index[stem_of(path)].append(path)
    return dict(index)


def _fits(document: Document, seconds: float, *, exactly: bool) -> bool:
    """Whether the annotations lie within that time. Unless `exactly`, a stray one or two may not."""
    spans = {(one.begin, one.end) for one in document.segments if one.timed and one.text}
    late = [begin for begin, end in spans if end > seconds + END_TOLERANCE]
    if exactly:
        return not late and document.duration <= seconds + END_TOLERANCE
    is_slip = len(late) == 1 and len(spans) > (1 if late[0] < seconds else 2)
    return is_slip or len(late) <= _STRAY_SHARE * len(spans)
