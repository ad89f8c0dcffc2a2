import pytest

from tests.ngram import reference


def test_a_store_its_arpa_file_and_its_compiled_model_score_alike(plm, tmp_path):
    text, dev = tmp_path / "my text.txt", tmp_path / "dev.txt"
    text.write_text("a\x0bb\xa0c\u3000e\u0301\nb c a\n", encoding="utf-8")
    dev.write_text("a b c é\n\nc unseen\n", encoding="utf-8")
    store, arpa, compiled = tmp_path / "store", tmp_path / "lm.arpa.gz", tmp_path / "compiled"
    assert plm("ngram", "count", text, "--order", 3, "--memory", "10M", "--out", store)[0] == 0
    status, _, errors = plm("ngram", "arpa", store, "--out", arpa)
    assert status == 0 and "fallback" in errors
    assert plm("ngram", "compile", arpa, "--out", compiled)[0] == 0
    table = reference.kneser_ney([["a", "b", "c", "é"], ["b", "c", "a"]], 3)
    expected = [reference.log10_score(table, 3, line.split()) for line in ["a b c é", "", "c unseen"]]
    for model in store, arpa, compiled:
        status, output, errors = plm("ngram", "score", model, dev)
        assert status == 0
        assert list(map(float, output.split())) == pytest.approx(expected, abs=1e-5)
        assert f"6 words, 1 unknown; perplexity {10 ** (-sum(expected) / 9):.2f}" in errors


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("count missing --out new", "missing: No such file"),
        ("count text --order 0 --out new", "from 1 to 16"),
        ("count text --out text", "not an earlier output"),
        ("count store --order 3 --out new", "holds order 2"),
        ("arpa store --order 3 --out new", "holds order 2"),
        ("score text text", "not an ARPA file"),
        ("score . text", "holds no LM"),
    ],
)
def test_mistakes_get_one_line(plm, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("a b\n")
    plm("ngram", "count", "text", "--order", 2, "--out", "store")
    status, _, errors = plm("ngram", *command.split())
    assert status == 1 and message in errors and errors.count("\n") == 1


def test_empty_lines_are_reported(plm, tmp_path):
    (tmp_path / "text").write_text("a b\n\n \nc\n")
    assert "2 empty lines" in plm("ngram", "count", tmp_path / "text", "--out", tmp_path / "store")[2]


def test_utterance_ids_are_noticed(plm, tmp_path):
    for first, noticed in ("u{}", True), ("the", False):
        (tmp_path / "text").write_text("".join(f"{first.format(n)} cat sat\n" for n in range(30)))
        err = plm("ngram", "count", tmp_path / "text", "--out", tmp_path / "counts")[2]
        assert ("utterance ids" in err) == noticed


def test_sentence_markers_in_a_text_to_score_are_not_words(plm, tmp_path):
    (tmp_path / "plain").write_text("a b\nb <unk> a\n")
    (tmp_path / "marked").write_text("<s> a b </s>\n<s> b <unk> a </s>\n")
    plm("ngram", "count", tmp_path / "marked", "--skip-symbols", "--out", tmp_path / "store")
    plain, marked = (plm("ngram", "score", tmp_path / "store", tmp_path / n) for n in ("plain", "marked"))
    assert marked == plain and "5 words, 1 unknown" in marked[2]
