from dataclasses import replace

import pytest

from plm.annotations.document import Document, Segment
from plm.annotations.files import write_document
from plm.corpora.references import Heard, pair_by_time
from plm.lattice.word import Word


@pytest.fixture
def score(plm, tmp_path):
    def run(reference, hypothesis, *options):
        (tmp_path / "ref.txt").write_bytes(reference.encode())
        (tmp_path / "hyp.txt").write_bytes(hypothesis.encode())
        return plm("score", tmp_path / "ref.txt", tmp_path / "hyp.txt", *options)

    return run


def test_line_order_and_how_a_file_was_saved_do_not_matter(score):
    result = score("u1 caf\u00e9 b c\nu2 d\n", "\ufeffu2\td e\r\n\r\nu1 cafe\u0301 B c\r\n")
    assert result == (0, "%WER 50.00 [ 2 / 4, 1 ins, 0 del, 1 sub ]\n", "")


def test_a_missing_utterance_is_deleted_and_reported(score):
    status, out, err = score("u1 a\nu2 b c\n", "u1 a\n")
    assert (status, out) == (0, "%WER 66.67 [ 2 / 3, 0 ins, 2 del, 0 sub ]\n")
    assert "lacks 1 of 2" in err and "u2" in err


@pytest.mark.parametrize(
    ("reference", "hypothesis", "message"),
    [("u1 a", "u1 a\nu9 b", "hyp.txt: utterance id 'u9' has no reference"), ("u1", "u1 a", "holds no words")],
)
def test_bad_input_gets_one_line(score, reference, hypothesis, message):
    status, out, err = score(reference, hypothesis)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_every_option(score, tmp_path):
    (tmp_path / "seen.txt").write_text("b c\nd\n")
    options = ["--sclite", "--interval", "--baseline", tmp_path / "ref.txt", "--details", tmp_path / "out"]
    _, out, _ = score("u1 a b c d e", "u1 x y z a b", *options, "--vocabulary", tmp_path / "seen.txt")
    assert out.splitlines() == [
        "%WER 120.00 [ 6 / 5, 3 ins, 3 del, 0 sub ]",
        "95% interval [ 120.00, 120.00 ]",
        "difference from the baseline +120.00, 95% interval [ +120.00, +120.00 ]",
        "unseen-word recall 0.00 [ 0 / 2 ]",
    ]
    assert (tmp_path / "out/errs-ref-hyp.txt").read_text().startswith("%WER = 120.00\n")


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [("ma˥", "ma˩"), ("ka'", "ka"), ("ka", "ka'"), ("nana", "naNa"), ("ma1", "ma2")],
)
def test_words_that_differ_are_errors_without_an_orthography(score, reference, hypothesis):
    assert (
        "[ 1 / 2, 0 ins, 0 del, 1 sub ]"
        in score(f"u {reference} ta", f"u {hypothesis} ta", "--lang", "und")[1]
    )


def test_spaces_do_not_count_in_a_script_without_them(score, tmp_path):
    lines = "u 我们喜欢米饭。", "u 我 们喜欢 吃", "--lang", "cmn"
    _, out, err = score(*lines)
    assert "[ 2 / 6, 0 ins, 1 del, 1 sub ]" in out and "--word-list" in err
    (tmp_path / "words.txt").write_text("我们\n喜欢\n米饭\n吃\n", encoding="utf-8")
    assert "[ 1 / 3, 0 ins, 0 del, 1 sub ]" in score(*lines, "--word-list", tmp_path / "words.txt")[1]


def test_each_speaker_has_a_rate(score, tmp_path):
    lines = "u1 a b\nu2 c\nu3 d e", "u1 a x\nu2 c\nu3 d e f"
    (tmp_path / "utt2spk").write_text("u1 ana\nu2 ana\nu3 ben\n")
    assert score(*lines)[1].splitlines()[1:] == [
        "speaker ana 33.33 [ 1 / 3, 0 ins, 0 del, 1 sub ]",
        "speaker ben 50.00 [ 1 / 2, 1 ins, 0 del, 0 sub ]",
    ]
    assert "speaker ben 66.67 [ 2 / 3, 2 ins" in score(*lines, "--cer")[1]
    (tmp_path / "utt2spk").write_text("u1 ana\nu2 ben\n")
    assert "speaker" not in score(*lines)[1]
    assert "no speaker for 'u3'" in score(*lines, "--utt2spk", tmp_path / "utt2spk")[2]


def test_a_written_draft_is_not_scored_against_plain_words_in_silence(score):
    assert "give --lang" in score("u ka ta", "u Ka ta.")[2]
    assert score("u ka ta", "u Ka ta.", "--lang", "und")[1:] == (
        "%WER 0.00 [ 0 / 2, 0 ins, 0 del, 0 sub ]\n",
        "",
    )


def guess(begin, text):
    words = [Word(one.strip(",.").lower(), begin + n, begin + n + 1) for n, one in enumerate(text.split())]
    return Segment(begin, begin + len(words), text, tuple(words), checked=False)


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid", "json"])
def test_a_draft_is_scored_against_the_checked_annotations_alone(plm, tmp_path, suffix):
    drafts = [guess(0, "Ka ta, mi."), guess(4, "Lo su."), guess(7, "Nu nu nu."), guess(11, "Pa ko.")]
    corrected = [
        replace(drafts[0], text="Ka da [laughs] mi!", checked=True, speaker="Ana"),
        drafts[1],
        replace(drafts[2], text="Nu nu.", checked=True, speaker="Ben"),
        replace(drafts[3], text="Pa xxx.", checked=True, speaker="Ben"),
    ]
    draft, reference = tmp_path / f"draft.{suffix}", tmp_path / f"story.{suffix}"
    write_document(Document(drafts), draft)
    write_document(Document(corrected), reference)
    for hypothesis in (draft, reference):  # the corrected file still has the timed words
        status, out, err = plm("score", reference, hypothesis)
        assert (status, "4 words lie where no text was checked" in err) == (0, True)
        assert out.splitlines() == [
            "%WER 40.00 [ 2 / 5, 1 ins, 0 del, 1 sub ]",
            "speaker Ana 33.33 [ 1 / 3, 0 ins, 0 del, 1 sub ]",
            "speaker Ben 50.00 [ 1 / 2, 1 ins, 0 del, 0 sub ]",
        ]
    assert "no annotation has been checked" in plm("score", draft, draft)[2]


def test_her_own_segments_take_the_words_by_time(plm, tmp_path):
    hers = [Segment(0, 2.2, "ka ta", tier="tx"), Segment(3, 5, "lo su", tier="tx")]
    notes = [Segment(0, 5, "the dog barks", tier="ft")]
    write_document(Document(hers + notes), reference := tmp_path / "story.eaf")
    write_document(Document([guess(0, "Ka ta mi lo su."), guess(60, "Pa ko.")]), draft := tmp_path / "a.ctm")
    assert plm("score", reference, draft, "--tier", "tx")[1] == "%WER 25.00 [ 1 / 4, 1 ins, 0 del, 0 sub ]\n"
    assert "several tiers" in plm("score", reference, draft)[2]
    assert "cannot say which text was checked" in plm("score", draft, draft)[2]


def test_words_between_segments_go_to_the_next_and_overlaps_to_their_speaker():
    segments = [Segment(1, 3, speaker="a"), Segment(2, 4, speaker="b"), Segment(6, 7)]
    times = [(0, ""), (2.5, "b"), (2.6, ""), (4.2, "b"), (9, "")]
    paired = pair_by_time(segments, [Heard(at - 0.1, at + 0.1, str(at), who) for at, who in times])
    assert [[one.text for one in words] for words in paired] == [["0", "2.6"], ["2.5"], ["4.2", "9"]]


def test_what_she_wrote_before_her_tier_was_filled_is_not_scored(plm, tmp_path):
    hers, filled = Segment(0, 2, "ka ta", tier="tx"), Segment(3, 5, "lo su", tier="tx", checked=False)
    write_document(Document([hers, filled]), draft := tmp_path / "draft.eaf")
    write_document(Document([hers, replace(filled, text="lo zu", checked=True)]), story := tmp_path / "a.eaf")
    assert plm("score", story, draft)[1] == "%WER 50.00 [ 1 / 2, 0 ins, 0 del, 1 sub ]\n"
    assert "give the draft as plm wrote it" in plm("score", story, story)[2]
