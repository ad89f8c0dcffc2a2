"""A user's orthography file: TOML whose keys are the fields of `Normaliser`."""

from collections.abc import Sequence
from typing import Any

from plm.errors import InputError
from plm.options import as_path, from_table, options_file
from plm.text.conventions import Finding, toml_text
from plm.text.normalise import Normaliser

_ADVICE = {
    "apostrophes": '"silent", or a letter: "inner" (t\'a), also "final" (ka\') or "initial", or "anywhere".',
    "glottal_letter": 'With "ʻ", "ꞌ" or "\'", each of them is written so. With "", they stay apart.',
    "clicks": 'These are letters before a letter: with "!|", !nâ, ||nâ and nâ! are three words.',
    "joiners": 'These stay inside a word and are not said: with "-=", wasi-kuna=m is one word.',
    "marks": 'These are letters: with ":", ka and ka: are two words.',
    "tone_marks": 'These mark tone: "1 2 3", "˥ ˩" or "á à". With tones = "drop" they are removed.',
    "digits": 'These are letters: with "7", s7ek is a word. A word with any other digit is a number.',
    "capitals": 'These are not lowered: with "N", naNa and nana are two words.',
}


def with_orthography(settings: dict[str, Any]) -> dict[str, Any]:
    """Lay a table of `Normaliser`'s fields over the file that its key `orthography` names, if any."""
    settings = dict(settings)
    if not (name := settings.pop("orthography", None)):
        return settings
    if not (path := as_path(name, "orthography")).is_file():
        raise InputError(f"{path}: no such orthography file")
    with options_file(path, toml_advice='put letters in quotes, as in "ɛ" = "e"') as table:
        if not ("lang" in table or "lang" in settings):
            raise InputError('names no language; add a first line such as lang = "swa"')
        from_table(Normaliser, {"lang": "und"} | table)
    for key, value in settings.items():
        both_tables = isinstance(value, dict) and isinstance(table.get(key), dict)
        table[key] = table[key] | value if both_tables else value
    return table


def make_normaliser(**settings: Any) -> Normaliser:
    """The keyword `orthography` names a file, and the other keywords override its values."""
    return from_table(Normaliser, with_orthography(settings))


def orthography_text(normaliser: Normaliser, findings: Sequence[Finding]) -> str:
    """Write the orthography as a file, with the reasons for each answer. Its word list is left out."""
    lines = [f"lang = {toml_text(normaliser.lang)}"]
    for finding in findings:
        notes = [finding.question, _ADVICE[finding.setting]]
        notes.append(f"Found: {finding.examples}." if finding.examples else "The corpus shows no sign of it.")
        if finding.other is not None:
            notes.append(f"THE EVIDENCE IS SPLIT. The other answer is {toml_text(finding.other)}.")
        lines += ["", *(f"# {''.join(filter(str.isprintable, note))}" for note in notes)]
        lines.append(f"{finding.setting} = {toml_text(finding.value)}")
    rest = changed_fields(normaliser)
    for name in ("lang", "words", *(finding.setting for finding in findings)):
        rest.pop(name, None)
    if rest:
        lines += ["", "# Also in force:", *(f"{name} = {toml_text(value)}" for name, value in rest.items())]
    return "\n".join([*lines, ""])


def changed_fields(normaliser: Normaliser) -> dict[str, Any]:
    """Return, as a table, the language and whatever else is not at its default."""
    table, plain = normaliser.as_table(), Normaliser("und").as_table()
    return {name: value for name, value in table.items() if name == "lang" or value != plain.get(name)}
