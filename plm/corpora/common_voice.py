"""Common Voice: a table such as `validated.tsv` beside `clips`, or Spontaneous Speech's beside `audios`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from plm.corpora.corpus import LISTED_TWICE, REPEATED, Corpus, ReadOptions
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.files.table import find_table

SPLIT = "common_voice_split"  # in a supervision's `custom`: train, dev or test, if its row says

_AUDIO_FOLDERS = ("clips", "audios")
_SPONTANEOUS, _REPORTED = "ss-corpus-", "ss-reported-audios-"  # each goes on with the language's code
_COLUMNS = {
    "path": ("path", "audio_file", "filename"),  # the last is the first release's
    "text": ("transcription", "transcript", "sentence", "text"),  # a `prompt` is the question, and not said
    "speaker": ("client_id",),
    "gender": ("gender",),
    "split": ("split",),
}


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(find_releases(path))
    return not {".tsv", ".csv"}.isdisjoint(map(str.lower, path.suffixes[-2:]))


def find_releases(folder: Path) -> list[Path]:
    """The languages' folders: this one, or those up to two below, as a download unpacks."""
    patterns = (f"{'*/' * depth}{name}" for depth in range(3) for name in _AUDIO_FOLDERS)
    folders = dict.fromkeys(path.parent for pattern in patterns for path in sorted(folder.glob(pattern)))
    return list(filter(_tables, folders))


def _tables(folder: Path) -> list[Path]:
    if tables := [*folder.glob("validated.tsv"), *sorted(folder.glob(f"{_SPONTANEOUS}*.tsv"))]:
        return tables
    return [path for name in ("train", "dev", "test") if (path := folder / f"{name}.tsv").is_file()]


def read(source: Path, options: ReadOptions) -> Corpus:
    tables = [source]
    if source.is_dir():
        release, *others = find_releases(source)
        if others:
            raise InputError(f"{source}: holds both {release} and {others[0]}; name one language's folder")
        tables = _tables(release)
    corpus = Corpus(source, options.needs_text)
    listed = defaultdict(list)
    for table in tables:
        clips = next(filter(Path.is_dir, (table.parent / name for name in _AUDIO_FOLDERS)), table.parent)
        reported = _reported(table, corpus)
        for row in _read_rows(corpus.see(table)):
            name = row["path"] if Path(row["path"]).suffix else f"{row['path']}.mp3"
            key = "_".join(name.rpartition(".")[0].replace("/", "-").split())
            if not row["path"]:
                corpus.dropped.leave_out("the row names no clip", row["text"], table.name)
            elif row["path"] in reported:
                corpus.see(clips / name)
                corpus.drop(key, "a listener reported the clip")
            else:
                listed[key].append((corpus.see(clips / name), normalize("NFC", row["text"]), row))
    for key, rows in listed.items():
        if len({text for _, text, _ in rows}) > 1:
            corpus.dropped.leave_out(LISTED_TWICE, key, times=len(rows))
            continue
        (clip, text, row), *again = rows
        if again:
            corpus.passed_over.leave_out(REPEATED, key, times=len(again))
        corpus.add_recording(key, clip)
        speaker, gender = row.get("speaker") or None, row.get("gender") or None
        custom = {SPLIT: row["split"].lower()} if row.get("split") else None
        corpus.add_utterance(key, key, text, speaker=speaker, gender=gender, custom=custom)
    return corpus


def _reported(table: Path, corpus: Corpus) -> set[str]:
    """Return the clips of Spontaneous Speech that were reported, as for holding personal details."""
    path = table.with_name(_REPORTED + table.name.removeprefix(_SPONTANEOUS))
    if not path.is_file():
        return set()
    reports = find_table(path, read_lines(corpus.see(path)), {"path": _COLUMNS["path"]}, ["path"])
    return {row.cells["path"] for row in reports.rows()} if reports else set()


def _read_rows(path: Path) -> Iterator[dict[str, str]]:
    table = find_table(path, read_lines(path), _COLUMNS, ["path"])
    if not table or "text" not in table.columns:
        raise InputError(
            f"{path}: not a Common Voice table; its first row must name `path` and `sentence`, "
            "or `audio_file` and `transcription`"
        )
    return (row.cells for row in table.rows(optional=("speaker", "gender", "split")))
