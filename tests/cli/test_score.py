import pytest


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
