"""Which of Epitran's tables there are, and which of them suits a language and its text."""

from collections import Counter
from functools import cache

import regex

from plm.lexicon.libraries import data_folder

_TABLE = regex.compile(r"[a-z]{3}-[A-Z][a-z]{3}(-\w+)?")
_STANDARD_OF = {  # other codes for the languages that it has
    "als": "sqi", "arb": "ara", "azj": "aze", "ekk": "est", "fil": "tgl", "gaz": "orm", "khk": "mon",
    "lvs": "lav", "nep": "npi", "ory": "ori", "pes": "fas", "swh": "swa", "uzn": "uzb", "zlm": "msa",
    "zsm": "msa",
}  # fmt: skip
_NEEDS = {  # Epitran offers these too, but they are no tables
    "cmn-Hans": "a download", "cmn-Hant": "a download", "jpn-Jpan": "a download", "yue-Hant": "a download",
    "eng-Latn": "the program Flite",
}  # fmt: skip


@cache
def all_tables() -> list[str]:
    """List the tables, the plainest first."""
    names = (path.stem for path in data_folder("epitran").glob("map/*.csv"))
    return sorted(names, key=lambda table: (len(table), table))


def script_of(table: str) -> str:
    """Give the ISO 15924 code in a table's name. Those with none, such as generic-Latn, are in Latin."""
    return table[4:8] if _TABLE.fullmatch(table) else "Latn"


def tables_of(lang: str) -> list[str]:
    return [t for t in all_tables() if t[:3] == _STANDARD_OF.get(lang, lang) and _TABLE.fullmatch(t)]


def choose_table(lang: str, text: Counter[str]) -> str | None:
    """Choose the language's plainest table for the script that most of the running words are in."""

    @cache
    def words_in(script: str) -> int:
        has_letter = regex.compile(rf"\p{{Script={script}}}").search
        return sum(count for word, count in text.items() if has_letter(word))

    return max(tables_of(lang), key=lambda table: words_in(script_of(table)), default=None)


def other_scripts(table: str) -> list[str]:
    """List the tables that the language of `table` has for other scripts."""
    return [other for other in tables_of(table[:3]) if script_of(other) != script_of(table)]


def why_unused(prefix: str) -> str:
    """Say why plm does not use what Epitran offers under a name or a language's code, if it offers any."""
    unused = {name: needs for name, needs in _NEEDS.items() if prefix in (name, name[:3])}
    if not unused:
        return ""
    return f"Epitran needs {next(iter(unused.values()))} for {' and '.join(unused)}, which plm does not use"


def why_no_table(lang: str) -> str:
    """Say that a language has no table, and name those of its macrolanguage and of that one's members."""
    from iso639 import Lang, is_language  # here, since it reads its tables

    if reason := why_unused(lang):
        return reason
    reason = f"Epitran has no rules for {lang}"
    if not is_language(lang, "pt3"):
        return reason
    macro = Lang(lang).macro() or Lang(lang)
    kin = {table: one.name for one in (*macro.individuals(), macro) for table in tables_of(one.pt3)}
    named = ", ".join(f"{table} ({name})" for table, name in kin.items())
    return f"{reason}, but has {named}, which you may name as the G2P" if kin else reason
