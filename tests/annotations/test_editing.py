import re
from dataclasses import replace

import pytest
from lxml import etree
from praatio import textgrid as praatio
from pympi.Elan import Eaf

from plm.annotations.document import Segment
from plm.annotations.elan_fill import ElanFile
from plm.annotations.textgrid import read_tiers
from plm.annotations.textgrid_edit import TextGridFile
from plm.annotations.xml_patch import XmlPatch

XML = """<?xml version='1.0' encoding='{}'?>
<!DOCTYPE a [<!-- it's <b> --><!ELEMENT b ANY>]>
<a  x='>&#233;'
    xmlns:xsi="urn:x">
\t<!-- <b/> --><b>é<![CDATA[<b>]]></b>
\t<b {}
\t<b>{}</b>
\t<c{}
</a >"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("declared", "encoding"), [("UTF-8", "utf-8-sig"), ("UTF-16", "utf-16"), ("ISO-8859-1", "latin-1")]
)
def test_only_what_was_edited_changes_in_xml(tmp_path, declared, encoding, newline):
    def data(*parts):
        return XML.format(declared, *parts).replace("\n", newline).encode(encoding, "xmlcharrefreplace")

    (path := tmp_path / "a.xml").write_bytes(data("/>", " <!-- mine --> ", "/>"))
    patch = XmlPatch(path)
    assert patch.data() == path.read_bytes()
    patch.root[1].text, patch.root[2].text = "ŋ & <", "two"
    etree.SubElement(patch.root[3], "d")
    etree.SubElement(etree.SubElement(patch.root, "e"), "f").text = "new"
    added = ">\n\t    <d/>\n\t</c>\n\t<e>\n\t    <f>new</f>\n\t</e>"
    assert patch.data() == data(">ŋ &amp; &lt;</b>", "<!-- mine -->two", added)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("utf-8-sig", "\r")])
def test_a_textgrid_gains_only_its_drafts_and_their_marks(tmp_path, form, encoding, newline):
    grid, path = praatio.Textgrid(), tmp_path / "a.TextGrid"
    grid.addTier(praatio.IntervalTier("tx", [(1, 2, "hers"), (2.5, 3, "MINE")], 0, 4))
    grid.addTier(praatio.PointTier("beats", [(1, "x")], 0, 4))
    grid.save(str(path), form, includeBlankSpaces=True)
    before = path.read_text(encoding="utf-8").replace('"hers"', '"hers" ! "" 7').replace("\n", newline)
    path.write_bytes(before.replace("MINE", "").encode(encoding))
    for text, begin, end in (('ŋa "b"', 2.5, 3), ("c", 0, 1)):
        file = TextGridFile(path)
        draft = Segment(begin, end, text, tier="tx", checked=False)
        path.write_bytes(file.edited(file.document.transcripts, [draft]))
    found = [(one.text, one.checked) for one in read_tiers(path).transcripts]
    assert found == [("c", False), ("hers", None), ('ŋa "b"', False)]
    after = path.read_bytes().decode(encoding)
    wanted = before.replace("MINE", 'ŋa ""b""').replace('""', '"c"', 1)
    size = ("size = 2", "size = 3") if form == "long_textgrid" else (f">{newline}2", f">{newline}3")
    assert after.startswith(wanted.replace(*size, 1))
    path.write_text(after.replace(newline, "\n").replace(' ! "" 7', ""), encoding="utf-8")
    marks = praatio.openTextgrid(str(path), includeEmptyIntervals=True).getTier("tx checked").entries
    assert [(*one[:2], one.label[:2]) for one in marks] == [
        (0, 1, "no"),
        (1, 2.5, ""),
        (2.5, 3, "no"),
        (3, 4, ""),
    ]


def test_real_elan_files_get_back_every_annotation_that_was_emptied(shared, tmp_path):
    for source in sorted((shared / "data/formats/elan").glob("*.eaf")):
        whole, original = ElanFile(source), source.read_bytes()
        (path := tmp_path / source.name).write_bytes(re.sub(rb"(?<=<ANNOTATION_VALUE>)[^<]+", b"", original))
        path.write_bytes(
            ElanFile(path).edited(
                [], [replace(one, checked=False) for one in whole.document.segments if one.text]
            )
        )
        before, after = (etree.parse(one).iter("ANNOTATION_VALUE") for one in (source, path))
        assert [one.text or "" for one in after] == [(one.text or "").strip() for one in before]
        assert Eaf(path).annotations == Eaf(source).annotations


def test_real_textgrids_change_in_one_label_and_gain_one_tier(shared, tmp_path):
    for source in sorted((shared / "data/formats/textgrid").iterdir()):
        file = TextGridFile(source)
        blanks = [one for tier in file.document.tiers for one in file.blanks(tier.name)]
        for draft in [replace(one, text="ŋa", checked=False) for one in blanks[:1]]:
            (path := tmp_path / source.name).write_bytes(file.edited(file.document.transcripts, [draft]))
            after = read_tiers(path)
            assert set(after.transcripts) == {*file.document.transcripts, draft}
            assert [one.name for one in after.tiers[len(file.document.tiers) :]] == [f"{draft.tier} checked"]
