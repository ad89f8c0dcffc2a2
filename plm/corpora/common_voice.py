"""Common Voice, old or new: a table such as `validated.tsv`, beside a folder of `clips`."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

from plm.corpora.corpus import Corpus, ReadOptions
from plm.errors import InputError
from plm.files.lines import read_lines

_PATH, _TEXT = ("path", "filename"), ("sentence", "text")  # the second of each in the first release
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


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
        for name, text, row in _read_rows(table):
            name = name if Path(name).suffix else f"{name}.mp3"
            key = "_".join(name.rpartition(".")[0].replace("/", "-").split())
            if key in corpus.supervisions:
                corpus.dropped["the clip is listed again"].append(key)
                continue
            corpus.add_recording(key, clips / name)
            speaker, gender = row.get("client_id") or None, row.get("gender") or None
            corpus.add_utterance(key, key, normalize("NFC", text), speaker=speaker, gender=gender)
    return corpus


def _read_rows(path: Path) -> Iterator[tuple[str, str, dict[str, str]]]:
    lines = read_lines(path)
    delimiter, header = _read_header(path, lines)
    name, text = (next(column for column in columns if column in header) for columns in (_PATH, _TEXT))
    needed = max(header.index(name), header.index(text)) + 1
    for number, line in lines:
        try:
            fields = _split(line, delimiter)
        except csv.Error as error:
            raise InputError(f"{path}:{number}: {error}") from error
        if not any(fields) or fields == header:
            continue
        if len(fields) < needed or any(fields[len(header) :]):
            raise InputError(f"{path}:{number}: expected {len(header)} columns, found {len(fields)}")
        row = dict(zip(header, fields, strict=False))
        yield row[name], row[text], row


def _read_header(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[str]]:
    for _, (_, line) in zip(range(20), lines, strict=False):  # a title may come first
        for delimiter in "\t,;":
            header = [name.strip(' "').lower().replace(" ", "_") for name in line.split(delimiter)]
            if set(header) & set(_PATH) and set(header) & set(_TEXT):
                return delimiter, header
    raise InputError(f"{path}: not a Common Voice table; its first row must name `path` and `sentence`")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter != "\t":
        return [field.strip() for field in next(csv.reader([line], delimiter=delimiter), [])]
    # Most releases leave quotes as they were typed, unpaired too, so a CSV reader would swallow rows.
    fields = (field.strip() for field in line.split("\t"))
    return [field[1:-1].replace('""', '"') if _QUOTED.fullmatch(field) else field for field in fields]
