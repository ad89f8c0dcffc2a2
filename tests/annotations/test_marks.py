"""Drafts after what ELAN and Praat do to them. The editors here follow those programs' sources."""

import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from praatio.textgrid import IntervalTier, openTextgrid

from plm.annotations import elan, textgrid
from plm.annotations.document import Alternative, Document, Segment
from plm.annotations.elan_edit import eaf_text_with
from plm.annotations.elan_marks import write_marks
from plm.annotations.files import read_document, write_document
from plm.annotations.marks import judge, marks_for, marks_in
from plm.cli.main import main
from plm.errors import InputError
from plm.lattice.word import Word

SAMPLES = Path(__file__).parent / "samples"  # `drafts` is ROWS, as 0.3.0 wrote them with --tier auto
ROWS = [
    (0.5, 3.0, "mtu ana kitabu kizuri"),
    (4.0, 6.5, "habari za asubuhi café"),
    (7.5, 10.0, "watoto wanacheza mpira nje"),
]
A, B, C = (text for *_, text in ROWS)


def drafts(rows=ROWS, tier="auto", **fields):
    segments = []
    for begin, end, text in rows:
        words = [Word(w, begin + 0.25 + i / 2, begin + 0.7 + i / 2, 0.9) for i, w in enumerate(text.split())]
        others = (Alternative(f"{text} na", -1.0),)
        segment = Segment(begin, end, text, tuple(words), tier=tier, alternatives=others, checked=False)
        segments.append(replace(segment, **fields))
    return Document(segments, 12.0)


class Praat:
    def __init__(self, path):
        self.path, self.grid = path, openTextgrid(path, False)

    def rows(self, tier):
        return list(map(tuple, self.grid.getTier(tier).entries))

    def put(self, tier, rows):
        if tier in self.grid.tierNames:
            self.grid.removeTier(tier)
        self.grid.addTier(IntervalTier(tier, rows, 0, self.grid.maxTimestamp))

    def names(self):
        return list(self.grid.tierNames)

    def remove(self, tier):
        self.grid.removeTier(tier)

    def rename(self, old, new):
        if old != new:
            self.grid.renameTier(old, new)

    def mark(self, number, label, tier="auto checked"):
        rows = self.rows(tier)
        rows[number] = (*rows[number][:2], label)
        self.put(tier, rows)

    def save(self):
        self.grid.save(self.path, "short_textgrid", True)
        self.path.write_bytes(self.path.read_text().encode("utf-16"))
        return textgrid.read_tiers(self.path)


class Elan:
    def __init__(self, path):
        self.path, self.root = path, etree.parse(path).getroot()
        self.counter = self.root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")

    def tier(self, name):
        return self.root.find(f"TIER[@TIER_ID='{name}']")

    def names(self):
        return self.root.xpath("TIER/@TIER_ID")

    def slots(self, one):
        return [self.root.find(f"*/TIME_SLOT[@TIME_SLOT_ID='{one.get(f'TIME_SLOT_REF{n}')}']") for n in "12"]

    def times(self, one):
        return [int(slot.get("TIME_VALUE")) / 1000 for slot in self.slots(one)]

    def put(self, name, rows):
        """An annotation keeps its id if a row begins in it. Its words go once they are left outside."""
        if (tier := self.tier(name)) is None:
            tier = etree.Element("TIER", TIER_ID=name, LINGUISTIC_TYPE_REF="plm segment")
            self.root.findall("TIER")[-1].addnext(tier)
        free, kept = tier.findall("*/ALIGNABLE_ANNOTATION"), []
        for begin, end, text in rows:
            one = next((it for it in free if self.times(it)[0] < end and begin < self.times(it)[1]), None)
            if one is None:
                one = self.new(tier)
            else:
                free.remove(one)
                kept.append((begin, end))
            for slot, time in zip(self.slots(one), (begin, end), strict=True):
                slot.set("TIME_VALUE", str(round(1000 * time)))
            one[0].text = text
        for one in free:
            for gone in (one, *self.root.xpath(f"//*[@ANNOTATION_REF='{one.get('ANNOTATION_ID')}']")):
                gone.getparent().getparent().remove(gone.getparent())
        below = f"TIER[@PARENT_REF='{name}' or @PARENT_REF='{name} words']/*/ALIGNABLE_ANNOTATION"
        for word in self.root.xpath(below):
            if not any(begin <= sum(self.times(word)) / 2 <= end for begin, end in kept):
                word.getparent().getparent().remove(word.getparent())

    def new(self, tier):
        self.counter.text = number = str(int(self.counter.text) + 1)
        slots = {f"TIME_SLOT_REF{n}": f"ts{n}000{number}" for n in "12"}
        for key in slots.values():
            etree.SubElement(self.root.find("TIME_ORDER"), "TIME_SLOT", TIME_SLOT_ID=key)
        outer = etree.SubElement(tier, "ANNOTATION")
        one = etree.SubElement(outer, "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=f"a{number}")
        etree.SubElement(one, "ANNOTATION_VALUE")
        return one

    def remove(self, name):
        self.root.remove(self.tier(name))

    def rename(self, old, new):
        for tier in self.root.iterfind("TIER"):
            tier.attrib.update({key: new for key in ("TIER_ID", "PARENT_REF") if tier.get(key) == old})

    def mark(self, number, label, tier="auto checked"):
        self.tier(tier).findall("*/*/ANNOTATION_VALUE")[number].text = label

    def save(self):
        self.root.getroottree().write(self.path, encoding="utf-16")
        return elan.read_tiers(self.path)


def editor(path):
    return (Elan if path.suffix == ".eaf" else Praat)(path)


@pytest.fixture(params=[".eaf", ".TextGrid"])
def new(request, tmp_path):
    write_document(drafts(), path := tmp_path / f"a{request.param}")
    return editor(path)


@pytest.fixture(params=[".eaf", ".TextGrid"])
def old(request, tmp_path):
    return editor(Path(shutil.copy(SAMPLES / f"drafts{request.param}", tmp_path)))


def truth(document, tier="auto"):
    return [one.text for one in document.segments if one.tier == tier and one.checked is not False]


NO_EDITS = {
    "nothing": ROWS,
    "spaces and form": [(0.5, 3, f" {A.replace(' ', '  ')}\n"), (4, 6.5, normalize("NFD", B)), ROWS[2]],
    "boundaries out": [(0.1, 3.5, A), (3.5, 7.4, B), ROWS[2]],
    "boundaries in": [(1.3, 3, A), (4, 5.7, B), (8.3, 9.2, C)],
    "split with the text in both": [(0.5, 1.7, A), (1.7, 3, A), *ROWS[1:]],
    "split at the cursor": [(0.5, 1.7, "mtu ana"), (1.7, 3, " kitabu kizuri"), *ROWS[1:]],
    "split within a word": [(0.5, 1.2, "mtu ana kit"), (1.2, 3, "abu kizuri"), *ROWS[1:]],
    "merged with a space": [(0.5, 6.5, f"{A} {B}"), ROWS[2]],
    "merged with none": [(0.5, 10, A + B + C)],
}
EDITS = {
    "a capital": "Habari za asubuhi café",
    "a comma": "habari, za asubuhi café",
    "an accent": "habari za asubuhi cafe",
    "a word added": f"{B} leo",
    "a word before": f"na {B}",
    "the last word gone": "habari za asubuhi",
    "the first word gone": "za asubuhi café",
    "another draft's words": A,
}


@pytest.mark.parametrize("name", NO_EDITS)
def test_what_is_no_edit_checks_nothing(new, old, name):
    for one in (new, old):
        one.put("auto", NO_EDITS[name])
        assert truth(one.save()) == []


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_checks_that_annotation_alone(new, old, name):
    for one in (new, old):
        one.put("auto", [ROWS[0], (4, 6.5, EDITS[name]), ROWS[2], (10.5, 11.5, "mtu")])
        assert truth(one.save()) == [EDITS[name], "mtu"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(0.5, 1.7, "mtu ana"), (1.7, 3, "vitabu vizuri")], ["vitabu vizuri"]),
        ([(0.5, 1.7, "watu wana"), (1.7, 3, "kitabu kizuri")], ["watu wana"]),
        ([(0.5, 6.5, f"watu wana vitabu {B}")], []),
        ([(0.5, 6.5, "watu wana vitabu habari ya leo")], ["watu wana vitabu habari ya leo"]),
        ([(0.5, 1.7, "mtu ana"), (1.7, 5.2, "kitabu kizuri habari za"), (5.2, 6.5, "asubuhi café")], []),
        ([(0.7, 3.4, f"{A} sana")], [f"{A} sana"]),
        ([(0.5, 1.7, "mtu ana")], []),
        ([(7.5, 12, f"{C} na wazazi wao")], []),
        ([(begin + 1.5, end + 1.5, text) for begin, end, text in ROWS], []),
        ([(8, 10.5, A)], []),
    ],
)
def test_an_edit_does_not_vouch_for_the_rest_of_a_draft(new, rows, expected):
    new.put("auto", rows)
    assert truth(new.save()) == expected


def test_copies_and_new_names_stay_drafts(new, old):
    for one in (new, old):
        one.put("tx", [ROWS[0], (4, 6.5, "habari"), (7.5, 8.7, "watoto wanacheza"), (8.7, 10, "mpira nje")])
        one.rename("auto", "mine")
        document = one.save()
        assert (truth(document, "tx"), truth(document, "mine")) == (["habari"], [])


def test_renamed_details_are_no_transcripts(new, old):
    for one in (new, old):
        one.put("auto", [*ROWS[:2], (7.5, 10, "sawa")])
        for number, name in enumerate(one.names()):
            one.rename(name, f"tier{number}")
        document = one.save()
        assert [s.text for s in document.transcripts if s.checked is not False] == ["sawa"]


def test_drafts_are_known_without_their_words(new, old):
    for one, expected in ((new, ["sawa"]), (old, [])):
        one.put("auto", [*ROWS[:2], (7.5, 10, "sawa")])
        for name in one.names():
            if name != "auto" and (isinstance(one, Elan) or name not in ("auto checked", "auto confidence")):
                one.remove(name)
        assert truth(one.save()) == expected


@pytest.mark.parametrize("kept", [1, 2, 3])
@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_drafts_that_have_lost_their_marks_are_unchecked(tmp_path, suffix, kept):
    """They are spelt otherwise than their words, as if they had been edited."""
    document = drafts()
    spelt = [replace(one, text=f"{one.text.capitalize()}.") for one in document.segments]
    write_document(replace(document, segments=spelt), path := tmp_path / f"a{suffix}")
    path.write_text(path.read_text().replace("plm marks", "other"))
    file = editor(path)
    for name in file.names():
        if name not in ("auto", "auto words", "auto confidence")[:kept]:
            file.remove(name)
    file.rename("auto", "tx" if kept != 2 else "auto")
    assert [one.checked for one in file.save().transcripts] == [False] * 3


def test_an_old_file_is_marked_on_a_tier_that_a_person_adds(old):
    old.remove("auto confidence")
    old.put("auto checked", [(3.9, 6.6, "x")])
    assert truth(old.save()) == [B]


def test_the_command_marks_what_is_chosen_and_changes_no_text(new, old, capsys):
    for one in (new, old):
        one.put("auto", [(0.5, 1.7, "mtu ana"), (1.7, 3, "kitabu kizuri"), ROWS[1], (7.5, 10, "sawa")])
        before = [(s.begin, s.end, s.text) for s in one.save().transcripts]
        data = one.path.read_bytes()
        assert main(["mark", str(one.path), "--tier", "tx"]) == 0 and one.path.read_bytes() == data
        assert "they are on 'auto', between 0.5 and 6.5 s" in capsys.readouterr().err
        assert main(["mark", str(one.path), "--tier", "au*", "--between", "0", "0:01.9"]) == 0
        assert "marked 1 as right; 2 still unchecked" in capsys.readouterr().out
        assert truth(read_document(one.path)) == ["mtu ana", "sawa"]
        assert main(["mark", "missing.eaf", str(one.path)]) == 1
        document = editor(one.path).save()
        assert [(s.begin, s.end, s.text) for s in document.transcripts if s.checked] == before
        assert "no" not in {s.text.split()[0] for s in document.segments}


def test_typing_yes_marks_a_draft_and_its_copy(new):
    for number, label in enumerate(("Yes", "not sure")):
        new.mark(number, label)
    new.put("tx", ROWS[:1])
    document = new.save()
    assert truth(document) == truth(document, "tx") == [A]


def test_a_mark_does_not_pass_to_a_draft_that_is_merged_in(new):
    new.mark(0, "yes")
    new.put("auto", [(0.5, 6.5, f"{A} {B}")])
    if isinstance(new, Elan):
        new.mark(0, "yes no")
    assert truth(new.save()) == []


def test_a_yes_is_not_about_a_later_draft(tmp_path):
    write_document(drafts(), path := tmp_path / "a.eaf")
    file = Elan(path)
    for number in (0, 1):
        file.mark(number, "yes")
    file.rename("auto", "tx")
    file.save()
    path.write_text(eaf_text_with(drafts(tier="again"), path))
    document = elan.read_tiers(path)
    assert (truth(document, "tx"), truth(document, "again")) == ([A, B], [])
    file = Elan(path)
    file.put("tx", [(0.5, 3, "tena"), *ROWS[1:]])
    write_marks(file.root, [Segment(0.5, 3, "tena", tier="tx", checked=False), *document.transcripts[1:]])
    assert truth(file.save(), "tx") == [B]


def test_a_tier_that_only_has_the_name_of_marks_is_a_transcript(new):
    new.put("tx checked", [(0.5, 3, "watu wana vitabu")])
    document = new.save()
    assert [tier.role for tier in document.tiers if tier.name == "tx checked"] == [""]


def test_what_a_person_wrote_first_is_theirs_though_plm_agrees(tmp_path):
    path = tmp_path / "a.eaf"
    write_document(Document([Segment(*row, tier="tx") for row in ROWS[:2]]), path)
    for tier in ("auto", "again"):
        path.write_text(eaf_text_with(drafts(tier=tier), path))
    document = elan.read_tiers(path)
    assert (truth(document, "tx"), truth(document), truth(document, "again")) == ([A, B], [], [])


@pytest.mark.parametrize("change", ["nothing", "copy", "delete", "rename"])
def test_what_a_person_wrote_first_stays_theirs_whatever_becomes_of_the_drafts(tmp_path, change):
    """Two are parts of a draft, one is the whole of another, and one translates that."""
    hers = [(0.6, 1.7, "mtu ana"), (1.7, 2.9, "kitabu kizuri"), (4.1, 6.4, B)]
    segments = [*(Segment(*row, tier="tx") for row in hers), Segment(4.1, 6.4, "good morning", tier="ft")]
    write_document(Document(segments), path := tmp_path / "a.eaf")
    path.write_text(eaf_text_with(drafts(), path))
    file = Elan(path)
    if change == "delete":
        for name in (name for name in file.names() if name.startswith("auto")):
            file.remove(name)
    elif change != "nothing":
        file.put("tx", [*hers, ROWS[2]])
        file.rename("tx", "mine" if change == "rename" else "tx")
    own = [one for one in file.save().transcripts if one.tier != "auto"]
    assert [one.text for one in own if one.checked is None] == [one.text for one in segments]
    assert not any(one.checked for one in own)


def test_the_marks_do_not_hold_the_words(tmp_path):
    write_document(drafts(words=(), alternatives=()), path := tmp_path / "a.eaf")
    assert path.read_text().count("kitabu") == 1
    path.write_text(path.read_text().replace('{"version": 1', '{"version": 1,,'))
    with pytest.raises(InputError, match="'plm marks' cannot be read"):
        read_document(path)


@pytest.mark.parametrize("has_digest", [True, False])
def test_an_edit_in_json_is_seen(tmp_path, has_digest):
    write_document(drafts(), path := tmp_path / "a.json")
    data = json.loads(path.read_text())
    for segment, text in zip(data["segments"], (f" {A}", B.title(), C), strict=True):
        segment["text"] = text
        if not has_digest:  # as 0.3.0 wrote it
            del segment["checked"], segment["draft"]
    path.write_text(json.dumps(data))
    assert [one.checked for one in read_document(path).segments] == [False, True, False]
    assert main(["mark", str(path), "--between", "7", "11"]) == 0
    assert [one.checked for one in read_document(path).segments] == [False, True, True]


@settings(max_examples=60)
@given(st.lists(st.text("abé ", min_size=1, max_size=12), min_size=1, max_size=4), st.data())
def test_no_way_of_cutting_drafts_checks_them(texts, data):
    """Each character takes a second."""
    whole, written = "".join(texts), []
    for text in texts:
        begin = written[-1].end if written else 0
        written.append(Segment(begin, begin + len(text), text, tier="t", checked=False))
    marks = [read for mark in marks_for(written) for read in marks_in(mark.label, "t")]
    cuts = sorted({0, len(whole), *data.draw(st.lists(st.integers(0, len(whole))))})
    pieces = [Segment(a, b, whole[a:b], tier="t") for a, b in pairwise(cuts)]
    assert set(judge([one for one in pieces if one.text.strip()], marks)) <= {False}
