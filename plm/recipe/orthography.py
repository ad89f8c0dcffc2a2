"""An experiment's orthography: what its settings declare, and what its transcripts show of the rest."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.files.formats import Format
from plm.files.lines import read_text
from plm.options import from_table, options_file
from plm.tasks.stamps import CACHE, Stamps
from plm.text.conventions import Finding
from plm.text.normalise import Normaliser
from plm.text.orthography import changed_fields, orthography_text

log = logging.getLogger(__name__)

DRAFT = "orthography.toml"
ORTHOGRAPHY, FINDINGS = Format("orthography", 1), Format("orthography's evidence", 1)

_HEADER = """\
# The orthography that plm worked out from the transcripts. It serves the texts and dictionaries too.
# Once you edit this file, plm follows it and never rewrites it. To keep it with your settings, move it
# beside them and set orthography = "orthography.toml" under [language]. Commands take it as --orthography.

"""
_SEAL = "\n# Checksum, by which plm knows that you have not edited this: "


@dataclass(frozen=True)
class OrthographyFiles:
    folder: Path  # the experiment's

    @property
    def stored(self) -> Path:
        """Every task that reads words takes the orthography from here."""
        return self.folder / "data" / "orthography.json"

    @property
    def evidence(self) -> Path:
        return self.folder / "data" / "evidence.json"

    @property
    def draft(self) -> Path:
        """This is the copy for the user."""
        return self.folder / DRAFT

    @property
    def _early_mark(self) -> Path:
        return self.folder / CACHE / "word-rules-1"

    def is_early(self) -> bool:
        """Tell whether release 0.3.0 began the experiment, whose words then stay as they were."""
        stamp = Stamps(self.folder / CACHE).read("data/manifests") or {}
        return stamp.get("version") == 1 or self._early_mark.exists()

    def mark_early(self, is_early: bool) -> None:
        """The mark outlasts the stamp that shows it."""
        if not is_early:
            self._early_mark.unlink(missing_ok=True)
        elif not self._early_mark.exists():
            with atomic_write(self._early_mark) as file:
                print("Release 0.3.0 began this experiment.", file=file)

    def store(self, normaliser: Normaliser, findings: Sequence[Finding], is_unspaced: bool) -> None:
        ORTHOGRAPHY.write(self.stored, orthography=normaliser.as_table())
        FINDINGS.write(
            self.evidence, findings=[finding._asdict() for finding in findings], unspaced=is_unspaced
        )

    def read(self) -> Normaliser:
        return _parse(read_text(self.stored), self.stored)

    def earlier(self) -> Normaliser | None:
        try:
            return self.read()
        except (InputError, FileNotFoundError):
            return None

    def findings(self) -> list[Finding]:
        with FINDINGS.checking(self.evidence):
            return [Finding(**finding) for finding in FINDINGS.read(self.evidence)["findings"]]

    def is_unspaced(self) -> bool:
        """Tell whether the transcripts had a script without spaces when they were last read."""
        try:
            return bool(FINDINGS.read(self.evidence).get("unspaced"))
        except (InputError, FileNotFoundError):
            return False

    def is_edited(self) -> bool:
        if not self.draft.exists():
            return False
        text = read_text(self.draft).rstrip()
        return text != _sealed(text.rpartition(_SEAL)[0])

    def write_draft(self, source: "OrthographyFiles") -> None:
        if self.is_edited():
            return
        text = _sealed(_HEADER + orthography_text(source.read(), source.findings()))
        if not (self.draft.exists() and read_text(self.draft) == text):
            with atomic_write(self.draft) as file:
                print(text, file=file)

    def with_edits(self, declared: Normaliser) -> Normaliser:
        """Lay what the settings declare over the draft, if the user has edited that."""
        if not self.is_edited() or (self.is_early() and declared.word_rules != 2):
            return declared
        settings = changed_fields(declared)
        with options_file(self.draft) as edited:
            for name in settings.keys() & edited.keys():
                if isinstance(settings[name], dict) and isinstance(edited[name], dict):
                    settings[name] = edited[name] | settings[name]
                if settings[name] != edited[name]:
                    log.warning("%s: the settings overrule its %s; change it there", self.draft, name)
            return from_table(Normaliser, edited | settings)


def _sealed(text: str) -> str:
    return f"{text}{_SEAL}{zlib.crc32(text.encode()):08x}"


@lru_cache(1)
def _parse(text: str, path: Path) -> Normaliser:
    with ORTHOGRAPHY.checking(path):
        return from_table(Normaliser, ORTHOGRAPHY.parse(text, path)["orthography"])
