"""LIFT, the XML that FLEx and WeSay export."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import regex
from lxml import etree

from plm.errors import InputError
from plm.files.lines import open_bytes
from plm.files.xml import read_xml
from plm.lexicon.entries import Lexicon
from plm.lexicon.headwords import add_entry, is_bound

log = logging.getLogger(__name__)

_NOT_SPELLING = regex.compile(r"fonipa|x-(etic|emic|audio)", regex.I)


def recognises(path: Path) -> bool:
    with open_bytes(path) as file:
        return ".lift" in map(str.lower, path.suffixes) or bool(regex.search(rb"<lift[\s>]", file.read(4096)))


def read(path: Path, writing_system: str = "") -> Lexicon:
    """Headwords, citation forms and variants in one writing system, by default the headwords' commonest."""
    entries = [entry for entry in read_xml(path).iterfind("{*}entry") if not entry.get("dateDeleted")]
    systems = Counter(lang for entry in entries for lang, _ in _forms(entry, "{*}lexical-unit/{*}form"))
    if not systems:
        raise InputError(f"{path}: holds no entry with a headword; export the whole lexicon as LIFT")
    chosen = writing_system or max(systems, key=lambda name: (not _NOT_SPELLING.search(name), systems[name]))
    if chosen not in systems:
        raise InputError(f"{path}: no headword is in {chosen}; set writing_system to {' or '.join(systems)}")
    if len(systems) > 1:
        log.info("%s: of the writing systems %s, taking %s", path, ", ".join(systems), chosen)
    lexicon: Lexicon = {}
    for entry in entries:
        ipa = _ipa(entry, "{*}pronunciation/{*}form", chosen)
        cited = _spellings(entry, "{*}citation/{*}form", chosen)
        kind = _morph_type(entry)
        if not is_bound(kind) or regex.search("root|stem", kind):  # a bound root is cited as a whole word
            for form in cited:
                add_entry(lexicon, form, ipa or _ipa(entry, "{*}citation/{*}form", chosen))
        if not is_bound(kind):
            own = ([] if cited else ipa) or _ipa(entry, "{*}lexical-unit/{*}form", chosen)
            for form in _spellings(entry, "{*}lexical-unit/{*}form", chosen):
                add_entry(lexicon, form, own)
        for variant in entry.iterfind("{*}variant"):
            if not is_bound(_morph_type(variant) or kind):
                own = _ipa(variant, "{*}pronunciation/{*}form", chosen) or _ipa(variant, "{*}form", chosen)
                for form in _spellings(variant, "{*}form", chosen):
                    add_entry(lexicon, form, own)
    return lexicon


def _forms(element: etree._Element, place: str) -> Iterator[tuple[str, str]]:
    for form in element.iterfind(place):
        if (text := form.find("{*}text")) is not None and (content := "".join(text.itertext()).strip()):
            yield form.get("lang", ""), content


def _spellings(element: etree._Element, place: str, system: str) -> list[str]:
    return [text for lang, text in _forms(element, place) if lang == system]


def _ipa(element: etree._Element, place: str, system: str) -> list[str]:
    forms = _forms(element, place)
    return [t for lang, t in forms if lang != system and _NOT_SPELLING.search(lang) and "audio" not in lang]


def _morph_type(element: etree._Element) -> str:
    traits = element.iterfind("{*}trait")
    return next((t.get("value", "") for t in traits if t.get("name") in ("morph-type", "MorphType")), "")
