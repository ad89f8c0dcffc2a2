"""LIFT, the XML that FLEx and WeSay export and import."""

import logging
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import regex
from lxml import etree

from plm.errors import InputError
from plm.files.accounting import Tally
from plm.files.atomic import atomic_write
from plm.files.lines import open_bytes
from plm.files.xml import NOT_XML, read_xml, xml_text
from plm.lexicon.entries import Lexicon
from plm.lexicon.headwords import AFFIXES, OTHER_FIELDS, Entry, is_bound, lexicon_of
from plm.text.writing_systems import UNLISTED, check_writing_system, ipa_system

log = logging.getLogger(__name__)

_NOT_SPELLING = regex.compile(r"fonipa|x-(etic|emic|audio)", regex.I)

type Element = etree._Element


class NewEntry(NamedTuple):
    word: str
    ipa: Sequence[str]
    note: str


def is_lift_name(path: str | Path) -> bool:
    return ".lift" in map(str.lower, Path(path).suffixes)


def write_lift(path: str | Path, entries: Iterable[NewEntry], writing_system: str = "") -> None:
    """A word has the same GUID in every export, so that FLEx does not enter it twice."""
    lang = check_writing_system(writing_system or UNLISTED)
    root = etree.Element("lift", version="0.13", producer="plm")

    def add_form(entry: Element, tag: str, system: str, text: str) -> None:
        form = etree.SubElement(etree.SubElement(entry, tag), "form", lang=system)
        etree.SubElement(form, "text").text = NOT_XML.sub("\ufffd", text)

    for word, ipa, note in entries:
        guid = str(uuid.uuid5(uuid.NAMESPACE_OID, f"plm {lang} {word}"))
        entry = etree.SubElement(root, "entry", id=guid, guid=guid)
        add_form(entry, "lexical-unit", lang, word)
        for variant in ipa:
            add_form(entry, "pronunciation", ipa_system(lang), variant)
        add_form(entry, "note", "en", note)
    with atomic_write(path) as file:
        file.write(xml_text(root))


def recognises(path: Path) -> bool:
    with open_bytes(path) as file:
        return is_lift_name(path) or bool(regex.search(rb"<lift[\s>]", file.read(4096)))


def read(path: Path, tally: Tally, writing_system: str = "", letters: str = "") -> Lexicon:
    """Headwords, citation forms and variants in one writing system, by default the headwords' commonest."""
    root = read_xml(path)
    entries = [entry for entry in root.iterfind("{*}entry") if not entry.get("dateDeleted")]
    systems = Counter(lang for entry in entries for lang, _ in _forms(entry, "{*}lexical-unit/{*}form"))
    if not systems:
        raise InputError(f"{path}: holds no entry with a headword; export the whole lexicon as LIFT")
    chosen = writing_system or max(systems, key=lambda name: (not _NOT_SPELLING.search(name), systems[name]))
    if chosen not in systems:
        raise InputError(f"{path}: no headword is in {chosen}; set writing_system to {' or '.join(systems)}")
    if len(systems) > 1:
        log.info("%s: of the writing systems %s, taking %s", path, ", ".join(systems), chosen)
    found = []
    for element in root.iterchildren(etree.Element):
        place, used = f"line {element.sourceline}", set()
        if element.tag.rpartition("}")[2] != "entry":
            reason = "parts that are no entry"
        elif element.get("dateDeleted"):
            reason = "deleted entries"
        else:
            for spelling, ipa in _spellings_with_ipa(element, chosen):
                found.append(Entry(_text(spelling), list(map(_text, ipa)), place))
                used |= {spelling, *ipa}
            reason = AFFIXES if not used and is_bound(_morph_type(element)) else OTHER_FIELDS
        for text in used:
            text.clear(keep_tail=True)
        if rest := "; ".join(filter(None, map(str.strip, element.itertext()))):
            tally.leave_out(reason, rest, place)
    return lexicon_of(found, tally, letters)


def _spellings_with_ipa(entry: Element, system: str) -> Iterator[tuple[Element, list[Element]]]:
    ipa = _ipa(entry, "{*}pronunciation/{*}form", system)
    cited = _spellings(entry, "{*}citation/{*}form", system)
    kind = _morph_type(entry)
    if not is_bound(kind) or regex.search("root|stem", kind):  # a bound root is cited as a whole word
        for form in cited:
            yield form, ipa or _ipa(entry, "{*}citation/{*}form", system)
    if not is_bound(kind):
        own = ([] if cited else ipa) or _ipa(entry, "{*}lexical-unit/{*}form", system)
        for form in _spellings(entry, "{*}lexical-unit/{*}form", system):
            yield form, own
    for variant in entry.iterfind("{*}variant"):
        if not is_bound(_morph_type(variant) or kind):
            own = _ipa(variant, "{*}pronunciation/{*}form", system) or _ipa(variant, "{*}form", system)
            for form in _spellings(variant, "{*}form", system):
                yield form, own


def _text(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _forms(element: Element, place: str) -> Iterator[tuple[str, Element]]:
    """Yield each form's writing system and its text's element."""
    for form in element.iterfind(place):
        if (text := form.find("{*}text")) is not None and _text(text):
            yield form.get("lang", ""), text


def _spellings(element: Element, place: str, system: str) -> list[Element]:
    return [text for lang, text in _forms(element, place) if lang == system]


def _ipa(element: Element, place: str, system: str) -> list[Element]:
    forms = _forms(element, place)
    return [t for lang, t in forms if lang != system and _NOT_SPELLING.search(lang) and "audio" not in lang]


def _morph_type(element: Element) -> str:
    traits = element.iterfind("{*}trait")
    return next((t.get("value", "") for t in traits if t.get("name") in ("morph-type", "MorphType")), "")
