"""Stages 0 and 1: each language's text, from a Babel pack, a user's file or a download."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from plm.corpora import babel
from plm.corpora.corpus import ReadOptions
from plm.corpora.texts import read_sentences, write_sentences
from plm.errors import InputError
from plm.recipe.settings import EGS
from plm.recipe.stages.download import run_script
from plm.studies.multilingual.settings import LanguageOptions, MultilingualStudy
from plm.studies.multilingual.text import TextFolder, TextOptions, prepare_text, read_prepared, subset
from plm.studies.study_tasks import study_task
from plm.tasks.task import Task

_SCRIPT = EGS.parent / "local" / "download_multilingual.sh"
_TEXT_ENDINGS = (".txt", ".txt.gz", ".txt.bz2", ".txt.xz")


@dataclass(frozen=True)
class LanguageSource:
    kind: Literal["Babel", "given", "public"]
    path: Path  # a pack's `conversational` folder, or a text

    @property
    def files(self) -> list[Path]:
        if self.kind == "Babel":
            return [self.path / split / "transcription" for split in babel.TRANSCRIBED]
        return [self.path]


def find_sources(study: MultilingualStudy, downloads: Path) -> dict[str, LanguageSource]:
    """Return each language's source. Only the downloads may be missing."""
    for path in filter(None, (*study.packs, *study.texts.values(), study.text_dir)):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    sources = dict(_pack(study, folder) for folder in study.packs)
    for code in study.used:
        if code in sources:
            continue
        if code in study.texts:
            sources[code] = LanguageSource("given", study.texts[code])
        elif study.text_dir:
            sources[code] = LanguageSource("given", _text_in(study.text_dir, code))
        else:
            sources[code] = LanguageSource("public", downloads / code / "text.txt")
    return sources


def _pack(study: MultilingualStudy, folder: Path) -> tuple[str, LanguageSource]:
    if not (pack := babel.find_pack(folder)):
        raise InputError(f"{folder}: holds no {babel.SPEECH}/training with transcripts; name a Babel pack")
    numbers = babel.language_codes(pack)
    for code in study.used:
        if numbers == {study.language(code).babel}:
            return code, LanguageSource("Babel", pack)
    raise InputError(f"{folder}: is of Babel language {min(numbers)}, which is in neither pooled nor new")


def _text_in(folder: Path, code: str) -> Path:
    paths = [*folder.glob(f"{code}.*"), *folder.glob(f"{code}/[!.]*")]
    found = sorted(path for path in paths if path.name.endswith(_TEXT_ENDINGS))
    if len(found) > 1:
        found = [path for path in found if not path.name.lower().startswith("bible")]
    if len(found) != 1:
        raise InputError(
            f"{folder}: should hold one text as {code}.txt or in {code}/, not {len(found)}; "
            f"name it as --text {code}=FILE"
        )
    return found[0]


def download(sources: dict[str, LanguageSource], downloads: Path) -> None:
    if codes := [code for code, source in sources.items() if source.kind == "public"]:
        run_script(_SCRIPT, downloads, *codes)


def text_folder(exp: Path, code: str) -> TextFolder:
    return TextFolder(exp / "text" / code)


def text_tasks(study: MultilingualStudy, sources: dict[str, LanguageSource], exp: Path) -> Iterator[Task]:
    for code, source in sources.items():
        if not source.path.exists():
            raise InputError(f"{source.path} is missing; run stage 0, or give --text {code}=FILE")
        language, out = study.language(code), text_folder(exp, code)
        sizes = study.sizes if code in study.new else ()
        yield study_task(
            exp,
            f"text/{code}",
            partial(_prepare, source, language, out, study.text, sizes),
            [*source.files, *filter(None, (language.g2p.rule_table, language.g2p.piece_model))],
            [*out.files, *map(out.subset, sizes)],
            {"language": language, "text": study.text, "sizes": sizes, "kind": source.kind},
            revision=None,
        )


def _prepare(
    source: LanguageSource,
    language: LanguageOptions,
    out: TextFolder,
    options: TextOptions,
    sizes: Sequence[int],
) -> dict[str, Any]:
    spelling = language.spelling
    if source.kind == "Babel":
        said = babel.read(source.path, ReadOptions()).supervisions.values()
        sentences: Iterator[list[str]] = filter(None, (spelling(record["text"]) for record in said))
    else:
        sentences = read_sentences(source.path, spelling, keep_digits=True)
    counts = prepare_text(sentences, spelling, out, options, language.g2p)
    train = read_prepared(out.part("train"))
    for size in sizes:
        write_sentences(out.subset(size), subset(train, size))
    return {"source": source.kind, **counts}
