from plm.scoring.alignment import Errors
from plm.scoring.rates import phone_errors, unseen_recall


def test_phone_errors_ignore_boundaries_and_spelling():
    phones = {"chai": ("t͡ʃ", "a", "i"), "cha": ("t͡ʃ", "a"), "y": ("i",), "tai": ("t", "a", "i")}
    references = {"joined": ["chai"], "changed": ["chai"], "missing": ["cha"]}
    hypotheses = {"joined": ["cha", "y"], "changed": ["tai"]}
    assert phone_errors(references, hypotheses, phones.__getitem__) == Errors(8, 0, 2, 1)


def test_an_unseen_word_counts_only_in_its_place():
    references = {"u1": ["zib", "a", "b", "zob"], "u2": ["zib", "a", "b"], "u3": ["zob"]}
    hypotheses = {"u1": ["zib", "a", "b", "zab"], "u2": ["a", "b", "zib"]}
    assert unseen_recall(references, hypotheses, {"a", "b"}) == (1, 4)
    assert unseen_recall(references, hypotheses, {"a", "b", "zib", "zob"}).rate is None


def test_the_character_error_rate_counts_the_spaces_between_words(plm, tmp_path):
    (tmp_path / "said").write_text("u1 na fao\nu2 o\n", encoding="utf-8")
    (tmp_path / "heard").write_text("u1 nafào\nu2 o\n", encoding="utf-8")
    _, out, _ = plm("score", tmp_path / "said", tmp_path / "heard", "--cer")
    assert out == "%CER 28.57 [ 2 / 7, 0 ins, 1 del, 1 sub ]\n"
