"""Common Voice, old or new: a table such as `validated.tsv`, beside a folder of `clips`."""

from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from plm.corpora.corpus import Corpus, ReadOptions
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.files.table import Row, find_table

_COLUMNS = {
    "path": ("path", "filename"),  # the second name is the first release's
    "text": ("sentence", "text"),
    "speaker": ("client_id",),
    "gender": ("gender",),
}


def recognises(path: Path) -> bool:
    if path.is_dir():
        return bool(find_releases(path))
    return not {".tsv", ".csv"}.isdisjoint(map(str.lower, path.suffixes[-2:]))


def find_releases(folder: Path) -> list[Path]:
    """The languages' folders: this one, or those up to two below, as a download unpacks."""
    clips = (path for pattern in ("clips", "*/clips", "*/*/clips") for path in sorted(folder.glob(pattern)))
    return [path.parent for path in clips if _tables(path.parent)]


def _tables(folder: Path) -> list[Path]:
    if (folder / "validated.tsv").is_file():
        return [folder / "validated.tsv"]
    return [path for name in ("train", "dev", "test") if (path := folder / f"{name}.tsv").is_file()]


def read(source: Path, options: ReadOptions) -> Corpus:
    tables = [source]
    if source.is_dir():
        release, *others = find_releases(source)
        if others:
            raise InputError(f"{source}: holds both {release} and {others[0]}; name one language's folder")
        tables = _tables(release)
    corpus = Corpus(source, options.needs_text)
    for table in tables:
        clips = table.parent / "clips" if (table.parent / "clips").is_dir() else table.parent
        for _, _, row in _read_rows(table):
            name, text = row["path"], row["text"]
            name = name if Path(name).suffix else f"{name}.mp3"
            key = "_".join(name.rpartition(".")[0].replace("/", "-").split())
            if key in corpus.supervisions:
                corpus.dropped["the clip is listed again"].append(key)
                continue
            corpus.add_recording(key, clips / name)
            speaker, gender = row.get("speaker") or None, row.get("gender") or None
            corpus.add_utterance(key, key, normalize("NFC", text), speaker=speaker, gender=gender)
    return corpus


def _read_rows(path: Path) -> Iterator[Row]:
    table = find_table(path, read_lines(path), _COLUMNS, ["path"])
    if not table or "text" not in table.columns:
        raise InputError(f"{path}: not a Common Voice table; its first row must name `path` and `sentence`")
    return table.rows(optional=("speaker", "gender"))
