"""ELAN, Praat and FLEx files as text, and what is written for FLEx."""

import os
import re
import uuid
from dataclasses import replace
from pathlib import Path

import pytest
from lxml import etree
from pympi.Elan import Eaf

from plm import Document, Segment, Word, read_document, write_document
from plm.files.accounting import Tally
from plm.lexicon import lift
from plm.lm.text import read_word_text
from plm.pipeline.outputs import UnlistedWords
from plm.text.writing_systems import ipa_system, writing_system_of
from tests.skips import excuse

FLEX = """<document version="2"><interlinear-text><item type="title" lang="en">A title</item>
<paragraphs><paragraph><phrases>
<phrase><item type="txt" lang="en">not this</item><words>
  <word><item type="punct" lang="sw">“</item></word>
  <word><item type="txt" lang="sw">Chai</item><item type="txt" lang="sw-fonipa">tʃai</item>
    <item type="gls" lang="en">tea</item></word>
  <word><morphemes><morph><item type="txt" lang="sw">ni-</item><item type="gls" lang="en">I</item></morph>
    <morph><item type="txt" lang="sw">ko</item></morph></morphemes></word>
  <word><item type="punct" lang="sw">”§</item></word></words>
  <item type="gls" lang="en">Here is tea</item><item type="note" lang="en">a note</item></phrase>
<word><item type="txt" lang="sw">
  <run lang="sw">Wa</run>
  <run lang="sw" style="Emphasis">li.</run></item><words/></word>
</phrases></paragraph></paragraphs>
<languages><language lang="sw" vernacular="true"/><language lang="en"/></languages>
</interlinear-text></document>"""
TALK = Document(
    [
        Segment(0.5, 2.0, "Chai <moto> & ŋ'ombe.", speaker="Ana"),
        Segment(1.0, 3.25, "Ndiyo. Wali, pia", speaker="Ben", checked=False),
        Segment(4.0, 5.0, "maji baridi", speaker="Ana", checked=False),
    ],
    id="talk",
    audio="/field work/talk.wav",
)


@pytest.fixture
def text(plm):
    def run(*args):
        status, out, error = plm("text", *args, "--lang", "swa")
        return error if status else out.splitlines()

    return run


def story(path, **tiers):
    eaf = Eaf()
    eaf.add_linguistic_type("child", "Symbolic_Association", timealignable=False)
    (first, said), *rest = tiers.items()
    eaf.add_tier(first, part="Ana")
    eaf.add_annotation(first, 100, 900, said)
    for name, value in rest:
        eaf.add_tier(name, "child", first)
        eaf.add_ref_annotation(name, first, 500, value)
    eaf.add_linked_file("file:///gone/story.wav", mimetype="audio/x-wav", time_origin=1000)
    eaf.to_file(path)
    return path


@pytest.mark.parametrize("name", ["a.flextext", "a.xml"])
def test_a_flex_text_gives_its_baseline(text, tmp_path, name):
    (path := tmp_path / name).write_text(FLEX, encoding="utf-8")
    assert text(path) == ["chai niko", "wali"]
    assert read_document(path, "flextext").text == "“Chai niko” Wali."


def test_translations_and_glosses_are_no_text(text, plm, tmp_path):
    (folder := tmp_path / "texts").mkdir()
    path = story(folder / "a.eaf", ref="s1", tx="Chai moto.", ft="Hot tea.", ge="tea hot")
    story(folder / "b.eaf", Kiswahili="Wali", Kikuyu="mucere")
    assert plm("convert", path, "--out", folder / "a.flextext")[0] == 0
    assert text(folder) == ["chai moto", "wali"]
    (copy,) = read_document(folder / "a.flextext").segments
    assert copy == Segment(1.1, 1.9, "Chai moto.", speaker="Ana")
    assert list(read_word_text([path]).sentences()) == [["chai", "moto"]]
    doubtful = story(tmp_path / "c.eaf", one="chai", two="tea")
    assert "'one' (such as 'chai'), 'two' (such as 'tea'); name those" in text(doubtful)
    assert text(doubtful, "--tier", "o*") == ["chai"]


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid", "flextext"])
def test_a_draft_is_text_once_it_is_corrected_or_marked(text, plm, tmp_path, suffix):
    drafts = [replace(one, checked=False) for one in TALK.segments[1:]]
    write_document(Document(drafts), path := tmp_path / f"a.{suffix}")
    assert "holds no words; left out 2: unchecked drafts" in text(path)
    path.write_text(path.read_text(encoding="utf-8").replace("baridi", "moto"), encoding="utf-8")
    assert text(path) == ["maji moto"]
    assert plm("mark", path)[0] == 0
    assert sorted(text(path)) == ["maji moto", "ndiyo wali pia"]


@pytest.mark.parametrize("lost", [r' guid="[^"]*"', r'<item type="note".*?</item>'])
def test_drafts_are_known_after_flex_has_cut_them_into_sentences(text, tmp_path, lost):
    write_document(TALK, path := tmp_path / "a.flextext")
    root = etree.fromstring(re.sub(lost, "", path.read_text(encoding="utf-8")).encode())
    phrase = root.findall(".//phrase")[1]
    phrase[0].text = "Ndiyo."
    phrase.addnext(etree.XML('<phrase><item type="txt" lang="qaa">Wali , pia§</item><words/></phrase>'))
    path.write_bytes(etree.tostring(root))
    assert [one.checked for one in read_document(path).segments] == [None, False, False, False]


def test_a_flex_text_has_what_flex_needs_to_keep_times_and_speakers(tmp_path):
    write_document(TALK, path := tmp_path / "a.flextext", writing_system="sw")
    assert read_document(path) == TALK
    (text,) = etree.parse(path).getroot()
    assert [one.tag for one in text] == ["item", "paragraphs", "languages", "media-files"]
    assert set(text.xpath("//phrase/@media-file")) == {str(uuid.UUID(text.find("*/media").get("guid")))}
    assert len({uuid.UUID(guid) for guid in text.xpath("//phrase/@guid")}) == 3
    assert set(text.xpath("//item/@lang")) == set(text.xpath("//language/@lang")) == {"sw", "en"}
    assert text.xpath("//language[@vernacular='true']/@lang") == ["sw"]
    words = [(one.get("type"), one.text) for one in text.xpath("(//phrase)[2]/words/word/item")]
    assert words == [("txt", "Ndiyo"), ("punct", "."), ("txt", "Wali"), ("punct", ","), ("txt", "pia")]


def heard_words(path):
    class Heard:
        words = (
            Word("chai", 0, 1, 0.9, (), ("t͡ʃ", "a", "i")),
            Word("wali", 1, 2, 1.0),
            Word("a&b", 2, 3, 0.5),
        )

    unlisted = UnlistedWords(path, {"wali"}, "sw")
    unlisted.add("story", Heard)
    unlisted.write()
    return path


def test_new_words_go_to_lift_and_back(tmp_path):
    path = heard_words(tmp_path / "new.lift")
    assert etree.parse(path).xpath("entry/lexical-unit/form[@lang='sw']/text/text()") == ["chai", "a&b"]
    assert ["".join(one) for one in lift.read(path, Tally())["chai"]] == ["t͡ʃai"]
    assert heard_words(tmp_path / "again.lift").read_bytes() == path.read_bytes()
    assert list(map(writing_system_of, ["swa", "mdw", ""])) == ["sw", "mdw", "qaa"]
    assert ipa_system("qaa-Latn-x-kal") == "qaa-fonipa-x-kal"


def test_the_files_fit_sils_schemas(tmp_path):
    if not (folder := os.environ.get("PLM_SCHEMAS")):
        excuse("PLM_SCHEMAS names no folder with SIL's FlexInterlinear.xsd and lift-0.13.rng")
    for document in (TALK, Document([]), Document([Segment(0, 0, "a", timed=False)])):
        write_document(document, path := tmp_path / "a.flextext")
        etree.XMLSchema(file=Path(folder, "FlexInterlinear.xsd")).assertValid(etree.parse(path))
    schema = etree.RelaxNG(file=Path(folder, "lift-0.13.rng"))
    schema.assertValid(etree.parse(heard_words(tmp_path / "new.lift")))
