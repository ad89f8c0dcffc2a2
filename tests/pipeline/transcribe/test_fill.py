import re

import numpy as np
import pytest
import soundfile
from lxml import etree
from praatio import textgrid as praatio
from pympi.Elan import Eaf

from plm import InputError, fill_file, read_document
from plm.annotations import elan, textgrid
from plm.annotations.marking import mark_file
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.pipeline import filling
from tests.acoustic.conftest import whistle
from tests.pipeline.transcribe.conftest import PHRASE, RATE, phrases

LINE = " ".join(PHRASE)
SAMPLES, STARTS = phrases(4, pause=1.5)
SPANS = [(round(start - 0.1, 3), round(start + STARTS[1] - STARTS[0] - 1.4, 3)) for start in STARTS]


def new_eaf(folder, tiers, *, origin=0, samples=SAMPLES):
    """`tiers` gives the texts at SPANS, with None for no annotation."""
    soundfile.write(folder / "story.wav", samples, RATE)
    eaf = Eaf()
    eaf.remove_tier("default")
    eaf.add_linked_file("file:///gone/story.wav", "./story.wav", "audio/x-wav", time_origin=origin)
    for kind in ("Symbolic_Association", "Symbolic_Subdivision", "Included_In", "Time_Subdivision"):
        eaf.add_linguistic_type(kind, kind, timealignable=not kind.startswith("Symbolic"))
    for name, texts in tiers.items():
        eaf.add_tier(name)
        for (begin, end), text in zip(SPANS, texts, strict=False):
            if text is not None:
                eaf.add_annotation(name, round(1000 * begin) - origin, round(1000 * end) - origin, text)
    return eaf


def saved(eaf, folder):
    (path := folder / "story.eaf").unlink(missing_ok=True)
    eaf.to_file(path)
    return path


def texts(path, tier):
    values = etree.parse(path).iterfind(f"TIER[@TIER_ID='{tier}']//ANNOTATION_VALUE")
    return [value.text or "" for value in values]


@pytest.fixture
def fill(plm, model):
    return lambda *args: plm("transcribe", "--fill", *args, "--model", model)


def test_only_empty_annotations_change_and_only_once(fill, tmp_path):
    eaf = new_eaf(tmp_path, {"tx@A": [None, "", "hers", ""], "ft@A": [None, ""]}, origin=1000)
    eaf.add_annotation("tx@A", 90_000, 91_000, "")
    path = saved(eaf, tmp_path)
    before = path.read_bytes().replace(b"\n", b"\r\n").replace(b"<TIER ", b"<!-- mine --><TIER\r\n ")
    path.write_bytes(before)
    assert fill(path, "--tier", "*@A", "--force")[0] == 0
    assert [text for *_, text in sorted(Eaf(path).get_annotation_data_for_tier("tx@A"))] == [
        LINE,
        "hers",
        LINE,
        "",
    ]
    checked = [one.checked for one in elan.read_tiers(path).segments if one.text]
    assert checked == [False, None, False]
    after = path.read_bytes()
    undone = re.sub(rb'\r\n\s*<PROPERTY NAME="plm marks">.*?</PROPERTY>', b"", after)
    assert undone.replace(f">{LINE}</ANNOTATION_VALUE>".encode(), b"/>") == before
    assert fill(path)[0] == 0
    assert path.read_bytes() == after


def test_dependent_tiers_take_their_parents_times(transcriber, tmp_path):
    eaf = new_eaf(tmp_path, {"ref": ["1", "2", "3"]})
    times = [round(1000 * begin) + 200 for begin, _ in SPANS]
    for name, kind in {
        "tx": "Symbolic_Association",
        "w": "Symbolic_Subdivision",
        "in": "Included_In",
    }.items():
        eaf.add_tier(name, kind, "ref")
    eaf.add_ref_annotation("tx", "ref", times[0], "")
    eaf.add_ref_annotation("tx", "ref", times[2], "hers")
    for time, values in zip(times, (["", "", ""], ["hers", ""], [""]), strict=False):
        previous = None
        for value in values:
            eaf.add_ref_annotation("w", "ref", time, value, previous)
            previous = f"a{eaf.maxaid}"
    word = transcriber(SAMPLES, RATE).words[3]
    eaf.add_annotation("in", round(1000 * word.begin), round(1000 * word.end), "")
    path = saved(eaf, tmp_path)
    with pytest.raises(InputError, match="annotate the same speech"):
        fill_file(transcriber, path, "*")
    for tier in ("tx", "w", "in"):
        fill_file(transcriber, path, tier)
    assert texts(path, "tx") == [LINE, LINE, "hers"]
    assert texts(path, "w") == [*PHRASE, "hers", "", LINE]
    assert texts(path, "in") == PHRASE[:1]
    assert [one[2:] for one in Eaf(path).get_annotation_data_for_tier("tx")][1] == (LINE, "2")
    assert all(one.checked is False for one in elan.read_tiers(path).segments if "chai" in one.text)


def test_what_is_saved_during_decoding_stays(transcriber, tmp_path, monkeypatch):
    path, decode = saved(new_eaf(tmp_path, {"tx": ["", ""]}), tmp_path), filling.draft_blanks

    def while_she_types(*args, **keywords):
        saved(new_eaf(tmp_path, {"tx": ["typed", ""], "notes": ["new"]}), tmp_path)
        return decode(*args, **keywords)

    monkeypatch.setattr(filling, "draft_blanks", while_she_types)
    assert len(fill_file(transcriber, path)) == 1
    assert (texts(path, "tx"), texts(path, "notes")) == (["typed", LINE], ["new"])


def test_each_speaker_is_heard_on_their_channel(transcriber, tmp_path):
    """Both talk in the third span, where the right channel has the words in another order."""
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 0.002, (len(SAMPLES), 2))
    for channel, span, words in ((0, 0, PHRASE), (1, 1, PHRASE), (0, 2, PHRASE), (1, 2, PHRASE[::-1])):
        said, first = whistle(words, rng), round(SPANS[span][0] * RATE)
        samples[first : first + len(said), channel] = said
    path = saved(new_eaf(tmp_path, {"B": [None, "", ""], "A": ["", None, ""]}, samples=samples), tmp_path)
    drafts = fill_file(transcriber, path, "A", "B")
    assert sorted((one.tier, one.channel) for one in drafts) == [("A", 0), ("A", 0), ("B", 1), ("B", 1)]
    assert texts(path, "B") == [LINE, " ".join(PHRASE[::-1])]


@pytest.mark.parametrize("tiers", [{"B": [None, "", ""], "A": ["", None, ""]}, {"both": ["", ""]}])
def test_each_speaker_is_heard_in_their_recording(transcriber, tmp_path, tiers):
    """The second recording began two seconds earlier, and has the words in another order."""
    rng, other = np.random.default_rng(0), " ".join(PHRASE[::-1])
    first, second = rng.normal(0, 0.002, (2, len(SAMPLES)))
    for samples, spans, words in ((first, (0, 2), PHRASE), (second, (1, 2), PHRASE[::-1])):
        for span in spans:
            said, at = whistle(words, rng), round(SPANS[span][0] * RATE)
            samples[at : at + len(said)] = said
    soundfile.write(tmp_path / "ben.flac", np.concatenate([rng.normal(0, 0.002, 2 * RATE), second]), RATE)
    eaf = new_eaf(tmp_path, tiers, samples=first)
    eaf.add_linked_file("file:///gone/ben.flac", mimetype="audio/*", time_origin=2000)
    fill_file(transcriber, path := saved(eaf, tmp_path), *tiers)
    expected = {"B": [other, other], "A": [LINE, LINE], "both": [LINE, other]}
    assert [texts(path, tier) for tier in tiers] == [expected[tier] for tier in tiers]
    mark_file(path)
    corpus = read_corpus(tmp_path, ReadOptions(tiers=("*",)))
    heard = {(one["text"], corpus.audio_of(one["recording_id"]).name) for one in corpus.supervisions.values()}
    assert heard == {(LINE, "story.wav"), (other, "ben.flac")}
    assert min(one["start"] for one in corpus.supervisions.values() if one["text"] == other) == pytest.approx(
        SPANS[1][0] + 2
    )
    assert not corpus.describe_unused()


@pytest.mark.parametrize("is_linked", [True, False])
@pytest.mark.parametrize("way", ["fill", "nothing to fill", "add"])
def test_a_copy_in_another_folder_finds_the_recording(plm, model, tmp_path, way, is_linked):
    (folder := tmp_path / "project" / "R&D").mkdir(parents=True)
    eaf = new_eaf(folder, {"tx": ["hers" if way == "nothing to fill" else ""]})
    eaf.media_descriptors = eaf.media_descriptors if is_linked else []
    given = (folder / "story.wav", "--add-to") if way == "add" else ("--fill",)
    out = folder.parent / "a" / "b"
    assert plm("transcribe", *given, saved(eaf, folder), "--out", out, "--model", model)[0] == 0
    (link,) = Eaf(out / "story.eaf").media_descriptors
    assert (link["RELATIVE_MEDIA_URL"], link["MIME_TYPE"]) == ("../../R&D/story.wav", "audio/x-wav")
    assert link["MEDIA_URL"].endswith("/project/R&D/story.wav")


def test_two_files_cannot_have_one_copy(fill, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        saved(new_eaf(tmp_path / name, {"tx": [""]}), tmp_path / name)
    assert (
        "would be the copy of"
        in fill(tmp_path / "a", tmp_path / "b", "--out", tmp_path / "out", "--force")[2]
    )


def test_drafts_in_praat_are_known_though_their_marks_are_deleted(transcriber, tmp_path):
    soundfile.write(tmp_path / "story.wav", SAMPLES, RATE)
    path, gold = tmp_path / "story.TextGrid", tmp_path / "gold.TextGrid"

    def save(target, *labels):
        grid, rows = praatio.Textgrid(), [(*span, label) for span, label in zip(SPANS, labels, strict=True)]
        grid.addTier(praatio.IntervalTier("tx", rows, 0, len(SAMPLES) / RATE))
        grid.save(str(target), "long_textgrid", includeBlankSpaces=True)
        target.write_text(target.read_text(encoding="utf-8").replace("GONE", ""), encoding="utf-8")
        return [one.checked for one in textgrid.read_tiers(target).segments]

    save(path, LINE, "GONE", "GONE", "GONE")
    fill_file(transcriber, path)
    assert save(path, LINE, LINE, "edited", LINE) == [None, False, None, False]
    assert save(gold, LINE, LINE, LINE, LINE) == [None] * 4
    assert mark_file(path, lambda one: one.begin == SPANS[1][0]) == (1, 1)
    assert save(path, LINE, LINE, "edited", LINE) == [None, None, None, False]


def test_a_folder_is_copied_and_a_corrected_copy_is_never_replaced(fill, tmp_path):
    (folder := tmp_path / "in").mkdir()
    path = saved(new_eaf(folder, {"tx": [""]}), folder)
    grid = praatio.Textgrid()
    grid.addTier(praatio.IntervalTier("tx", [(*span, "GONE") for span in SPANS], 0, len(SAMPLES) / RATE))
    grid.save(str(other := folder / "story.TextGrid"), "long_textgrid", includeBlankSpaces=True)
    other.write_text(other.read_text(encoding="utf-8").replace("GONE", ""), encoding="utf-8")
    before, out = (path.read_bytes(), other.read_bytes()), tmp_path / "out"
    assert fill(folder, "--out", out)[0] == 0
    assert (path.read_bytes(), other.read_bytes()) == before
    filled = praatio.openTextgrid(str(out / other.name), includeEmptyIntervals=False).getTier("tx")
    assert [tuple(one) for one in filled.entries] == [(*span, LINE) for span in SPANS]
    assert {one.checked for one in textgrid.read_tiers(out / other.name).transcripts} == {False}
    assert "exists already" in fill(path, "--out", out)[2]
    assert fill(path, "--out", out, "--force")[0] == 0
    (copy := out / path.name).write_bytes(copy.read_bytes().replace(LINE.encode(), b"hers"))
    assert "has text that" in fill(path, "--out", out, "--force")[2]
    assert texts(copy, "tx") == ["hers"]


def test_a_recording_that_cannot_be_found_can_be_given(fill, tmp_path):
    path = saved(new_eaf(tmp_path, {"tx": [None, ""]}, origin=1500), tmp_path)
    audio = (tmp_path / "story.wav").rename(tmp_path / "other.wav")
    status, _, error = fill(path)
    assert (status, "story.wav: the recording is missing" in error) == (1, True)
    assert fill(path, audio)[0] == 0
    assert texts(path, "tx") == [LINE]


@pytest.mark.parametrize(
    ("tier", "said"),
    [
        ((), "say with --tier which tiers to fill: 'one' (no text), 'two' (such as 'hers')"),
        (("--tier", "tree"), "no tier is like 'tree'"),
        (("--tier", "gl*"), "matches only translations"),
        (("--tier", "kind"), "controlled vocabulary"),
    ],
)
def test_a_doubtful_choice_of_tiers_is_refused(fill, tmp_path, tier, said):
    eaf = new_eaf(tmp_path, {"one": [""], "two": ["hers"], "gloss": [""]})
    eaf.add_linguistic_type("c", param_dict={"LINGUISTIC_TYPE_ID": "c", "CONTROLLED_VOCABULARY_REF": "v"})
    eaf.add_tier("kind", "c")
    before = (path := saved(eaf, tmp_path)).read_bytes()
    status, _, error = fill(path, *tier)
    assert status
    assert said in error
    assert path.read_bytes() == before


def test_only_corrections_give_new_words_and_drafts_go_to_flex_unchecked(plm, fill, model, tmp_path):
    path, out = (
        saved(new_eaf(tmp_path, {"tx": ["Chai moto.", ""], "ft": ["Hot tea."]}), tmp_path),
        tmp_path / "n.lift",
    )
    assert (
        fill(path)[0] == plm("words", path, "--model", model, "--out", out, "--writing-system", "sw")[0] == 0
    )
    assert etree.parse(out).xpath("entry/lexical-unit/form[@lang='sw']/text/text()") == ["moto"]
    out = tmp_path / "story.flextext"
    assert plm("transcribe", tmp_path / "story.wav", "--model", model, "--out", out)[0] == 0
    assert [(one.text, one.checked) for one in read_document(out).segments] == [(LINE, False)] * 4
