"""ELAN and Praat files, one or a folder of them, each with the recording that it annotates."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from plm.annotations import elan, textgrid
from plm.annotations.document import Document
from plm.annotations.names import format_of, uncompressed
from plm.audio.files import is_audio
from plm.corpora.corpus import Corpus, ReadOptions
from plm.corpora.listing import corpus_files
from plm.corpora.pairing import NAMESAKE, Pair, find_recordings, stem_of
from plm.corpora.tiers import FilledTier, choose_tiers
from plm.files.ids import file_ids, name_in

_READERS = {"eaf": elan.read_tiers, "textgrid": textgrid.read_tiers}


def _format(path: Path) -> str:
    return format_of(uncompressed(path)) or ""


def recognises(path: Path) -> bool:
    return _format(path) in _READERS


def read(source: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(source, options.needs_text)
    folder = source if source.is_dir() else source.parent
    files = corpus_files(source) if source.is_dir() else [source]
    paths: dict[str, Path] = {}
    for path in sorted(filter(recognises, files), key=_format):
        if paths.setdefault(name_in(folder, uncompressed(path)), path) != path:
            corpus.drop_file(path, "another annotation file has the same name")
    documents = {path: _READERS[_format(path)](corpus.see(path)) for path in paths.values()}
    chosen = choose_tiers(source, documents, options.tiers)
    ids, recordings = file_ids(paths, only_namesakes=True), find_recordings(folder, documents)
    annotated = set()  # recordings, each by its folder and its stem
    for (name, path), tiers in zip(paths.items(), chosen, strict=True):
        document, found = documents[path], recordings[path]
        _pass_over_the_rest(corpus, corpus.name_of(path), document, tiers)
        if isinstance(found, Pair):
            corpus.add_recording(ids[name], found.audio, found.info)
            linked = (path.parent / place for media in document.media for place in media.places)
            annotated |= {(found.audio.parent.resolve(), stem_of(one)) for one in (found.audio, *linked)}
        if not tiers:
            corpus.drop_file(path, "the file has no text on the chosen tiers")
        elif isinstance(found, Pair):
            _add_tiers(corpus, ids[name], tiers, found.offset, options.speaker_in(name))
        else:
            audio = corpus.name_of(found.audio if found.reason == NAMESAKE else corpus.see(found.audio))
            count = sum(len(tier.segments) for tier in tiers)
            corpus.dropped.leave_out(found.reason, audio, corpus.name_of(path), count)
            corpus.has_unreadable_audio = True
            corpus.sought_audio.update(path.parent / one for media in document.media for one in media.places)
    for audio_file in (path for path in files if is_audio(path) and not corpus.has_seen(path)):
        if _is_oral_annotation(audio_file):
            corpus.pass_over_file(audio_file, "SayMore's recordings of careful speech and translations")
        elif (audio_file.parent.resolve(), stem_of(audio_file)) in annotated:
            corpus.pass_over_file(audio_file, "other copies of an annotated recording")
        else:
            corpus.drop_file(audio_file, "the recording has no annotation file")
    return corpus


def _is_oral_annotation(audio: Path) -> bool:
    return audio.stem.endswith(".oralAnnotations") or (
        audio.parent.name.endswith("_Annotations") and audio.stem.endswith(("_Careful", "_Translation"))
    )


def _pass_over_the_rest(corpus: Corpus, file: str, document: Document, tiers: Sequence[FilledTier]) -> None:
    """Count the annotations and tiers that are not transcripts."""
    chosen, leave_out = {tier.segments[0].tier for tier in tiers}, corpus.passed_over.leave_out
    filled = Counter(one.tier for one in document.segments if one.text)
    empty = Counter(one.tier for one in document.segments if not one.text)
    for name in (tier.name for tier in document.tiers):
        if name not in chosen and filled[name]:
            leave_out("annotations on other tiers", name, file, filled[name])
        if empty[name]:
            leave_out("empty annotations", name, file, empty[name])
        elif not filled[name]:
            leave_out("empty tiers", name, file)
    for name in document.point_tiers:
        leave_out("point tiers", name, file)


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
