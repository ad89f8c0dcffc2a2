import gzip
import shutil
import struct
import zlib

import pytest

CES = """<?xml version="1.0"?>{}<cesDoc><cesHeader>Title</cesHeader><text>
<seg type="verse">Mwanzo <hi>wa</hi> {}<note>maelezo</note> neno.</seg><seg type="verse"/></text></cesDoc>"""
VERSES = [
    '<title>Heading</title><w lemma="strong:H1">En el</w><w>principio</w><note n="a">A note.</note>, Dios.',
    '<milestone type="x"/>Luz &amp; <transChange type="added">la</transChange><w>paz</w>',
]


@pytest.fixture
def module(tmp_path):
    """A compressed SWORD module that holds Genesis 1:1-2, which follow four index entries for headings."""
    root = tmp_path / "a module"
    for folder in ("mods.d", "text"):
        (root / folder).mkdir(parents=True)
    (root / "mods.d/t.conf").write_text("[T]\nDataPath=./text/\nModDrv=zText\nSourceType=OSIS\n")
    first, second = (verse.encode() for verse in VERSES)
    block = zlib.compress(first + second)
    index = [(0, 0)] * 4 + [(0, len(first)), (len(first), len(second))]
    (root / "text/ot.bzz").write_bytes(block)
    (root / "text/ot.bzs").write_bytes(struct.pack("<III", 0, len(block), len(first + second)))
    (root / "text/ot.bzv").write_bytes(b"".join(struct.pack("<IIH", 0, *entry) for entry in index))
    return root


def test_plain_text_counts_digits_and_other_scripts(plm, tmp_path):
    path = tmp_path / "a text.gz"
    path.write_bytes(gzip.compress("\ufeffWatu 12 wa Москва.\r\n\r\n...\r\nNg’ombe ni wetu sisi!".encode()))
    status, out, err = plm("text", path, "--lang", "swa")
    assert (status, out) == (0, "watu wa москва\nng'ombe ni wetu sisi\n")
    assert "1 words hold digits" in err and "1 words hold letters of another script" in err
    assert plm("text", path, "--lang", "swa", "--keep-digits")[1].startswith("watu 12 wa")


def test_sword_gives_only_verses(plm, module, tmp_path):
    for source in (module, tmp_path, shutil.make_archive(tmp_path / "bible", "zip", module)):
        assert plm("text", source, "--lang", "spa")[:2] == (0, "en el principio dios\nluz la paz\n")


def test_damaged_sword_is_named(plm, module):
    block = module / "text/ot.bzz"
    block.write_bytes(b"x" * block.stat().st_size)
    status, out, err = plm("text", module, "--lang", "spa")
    assert (status, out, err.count("\n")) == (1, "", 1)


def test_ces_gives_only_verses(plm, tmp_path):
    (tmp_path / "bible").write_text(CES.format("", "&#233;"))
    assert plm("text", tmp_path / "bible", "--lang", "swa")[1] == "mwanzo wa é neno\n"


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (CES.format('<!DOCTYPE cesDoc [<!ENTITY e "expanded">]>', "&e;"), "entity &e;"),
        (CES.format("", "")[:-9], "not well-formed"),
        ("<html><p>words</p></html>", "<html>"),
    ],
)
def test_bad_xml_is_refused(plm, tmp_path, xml, cause):
    (tmp_path / "bible.xml").write_text(xml)
    status, out, err = plm("text", tmp_path / "bible.xml", "--lang", "swa")
    assert (status, out) == (1, "") and cause in err


def test_the_swahili_new_testament(plm, shared):
    verses = plm("text", shared / "data/text/swa/bible.xml.xz", "--lang", "swa")[1].splitlines()
    assert len(verses) == 7853
    assert verses[0].startswith("yesu kristo alikuwa mzawa wa daudi mzawa")
