"""The files of a corpus's folder, and the account of those that its reader had no use for."""

import os
from collections.abc import Iterator
from pathlib import Path

from plm.audio.files import is_audio
from plm.corpora.corpus import UNUSED_RECORDING, Corpus

DROPPED, TIMES = "dropped.tsv", "times"  # in a folder that `plm align` wrote
_TIMED = (".json", ".srt", ".vtt")


def is_alignment(folder: str | Path) -> bool:
    """Whether `plm align` wrote the folder. Its files of times would pass for transcripts."""
    return Path(folder, TIMES).is_dir() and any(
        Path(folder, name).is_file() for name in (DROPPED, "supervisions.jsonl.gz")
    )


def corpus_files(folder: Path) -> list[Path]:
    """Return every file at any depth, in order, but for hidden ones and those of alignments within."""
    files = (path for path, why_closed in _walk(str(folder)) if not why_closed)
    return list(map(Path, sorted(files, key=lambda path: path.replace(os.sep, "\0"))))  # as Paths sort


def account_for_files(corpus: Corpus) -> None:
    """Count the files in the corpus's folder that were neither read nor counted."""
    top = os.path.abspath(corpus.source)  # noqa: PTH100  (links keep their names)
    rest = sorted(found for found in _walk(top) if found[0] not in corpus.seen_files)
    if any(is_audio(Path(path)) for path, _ in rest):  # a listing may name it by way of a link
        real = set(map(os.path.realpath, corpus.seen_files))
        rest = [found for found in rest if os.path.realpath(found[0]) not in real]
    has_timed = any(path.lower().endswith(_TIMED) for path, _ in rest)
    files = map(Path, (*corpus.seen_files, *(path for path, _ in rest)) if has_timed else ())
    stems = {file.with_suffix("") for file in files if is_audio(file)}
    for path, why_closed in rest:
        reason = UNUSED_RECORDING if is_audio(Path(path)) else "other files"
        if path.lower().endswith(_TIMED) and Path(path).with_suffix("") in stems:
            reason = "subtitles and JSON transcripts, which are not trained on; correct an ELAN or Praat file"
        corpus.pass_over_file(Path(path), why_closed or reason)


def _walk(top: str) -> Iterator[tuple[str, str]]:
    """Yield each file, and each folder that is not entered with the reason."""
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(top, onerror=unreadable.append):
        entered = []
        for name in (name for name in folders if not name.startswith(".")):
            if (folder := Path(parent, name)).is_symlink():
                yield str(folder), "links to folders, which are not followed"
            elif is_alignment(folder):
                yield str(folder), "folders that plm align wrote; name one to read it"
            else:
                entered.append(name)
        folders[:] = entered
        yield from ((f"{parent}{os.sep}{name}", "") for name in names if not name.startswith("."))
    yield from ((error.filename, "folders that cannot be opened") for error in unreadable)
