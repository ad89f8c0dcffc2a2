import pytest

from plm.errors import InputError
from plm.lexicon.entries import read_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.ipa import split_phones
from plm.text.normalise import Normaliser


@pytest.mark.parametrize("phones", ["tʰ aː t͡ʃ a", "ᵐb ɔ̃ t͡sʼʷ ǃʰ a˥˩ kⁿ"])
def test_phones_of_several_code_points(phones):
    assert split_phones("ˈ" + phones.replace(" ", "")) == tuple(phones.split())


def test_unmapped_characters_are_reported_and_never_become_phones(caplog):
    words = ["chai", "ng'ombe", "m'baya", "abя", "g20", "taxi", "ça"]
    lexicon = pronounce(words, Normaliser("swa"), G2pOptions(rules={"ç": "s"}))
    assert {word: " ".join(phones) for word, (phones,) in lexicon.items()} == {
        "chai": "t͡ʃ a i",
        "ng'ombe": "ŋ o m b e",
        "m'baya": "m ɓ a j a",
        "taxi": "t a k s i",
        "ça": "s a",
    }
    assert "no rule for 'я' (U+044F), as in abя" in caplog.text
    assert "digits, as in g20" in caplog.text


@pytest.mark.parametrize("word", ["сум", "sum"])
def test_the_script_is_chosen_from_the_words(word):
    assert pronounce([word], Normaliser("srp")) == {word: [("s", "u", "m")]}


def test_letters_for_a_language_without_rules():
    assert pronounce(["bɔ̃'á"], Normaliser("mdw")) == {"bɔ̃'á": [("b", "ɔ̃", "á")]}
    assert pronounce(["ka'"], Normaliser("mdw", marks="'")) == {"ka'": [("k", "a", "'")]}
    with pytest.raises(InputError, match="no rules for mdw"):
        pronounce(["a"], Normaliser("mdw"), G2pOptions("epitran"))


@pytest.mark.parametrize(("task", "lang"), [("mboshi", "mdw"), ("swahili", "swa")])
def test_agrees_with_the_benchmark_lexicons(shared, task, lang):
    entries = list(read_lexicon(shared / "bench" / task / "lexicon.txt").items())[::10]
    expected = {word: phones for word, phones in entries if not set(word) & set("cqx")}
    assert pronounce(expected, Normaliser(lang)) == expected


def test_command_merges_lexicons_with_texts_and_word_lists(plm, tmp_path):
    (tmp_path / "known").write_bytes("\ufeffChai\tt͡ʃ a j\r\n\r\nchai 0.5 ʃ a i\r\n<unk> SPN\r\n".encode())
    (tmp_path / "text").write_text("Na chai, na 2.\n")
    (tmp_path / "list").write_text("a\nna\n")
    files = [tmp_path / name for name in ("known", "text", "list")]
    assert plm("lexicon", *files, "--lang", "swa", "--out", tmp_path / "out")[0] == 0
    assert (tmp_path / "out").read_text() == "a a\nchai t͡ʃ a j\nchai ʃ a i\nna n a\n"
    assert plm("lexicon", *files, "--lang", "mdw", "--out", files[1])[0] == 1
    assert files[1].read_text() == "Na chai, na 2.\n"


@pytest.mark.parametrize(
    ("lang", "word", "phones"),
    [
        ("ara", "أب", "ʔ a b"),
        ("ara", "إن", "ʔ i n"),
        ("ara", "آمن", "ʔ aː m n"),
        ("ckb", "آب", "a b"),
        ("fas", "پشت", "p ʃ t"),
    ],
)
def test_letters_that_epitran_lists_but_never_matches(lang, word, phones):
    assert pronounce([word], Normaliser(lang)) == {word: [tuple(phones.split())]}


def test_rules_are_loaded_once_and_stay_with_their_own_call(monkeypatch):
    swahili = Normaliser("swa")
    assert pronounce(["na"], swahili, G2pOptions(rules={"a": "ə"})) == {"na": [("n", "ə")]}
    assert pronounce(["na"], swahili) == {"na": [("n", "a")]}
    monkeypatch.delattr("plm.lexicon.epitran_rules.load_epitran")
    assert pronounce(["ni"], swahili) == {"ni": [("n", "i")]}
