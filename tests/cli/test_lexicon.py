import pytest

ORTHOGRAPHY = """
lang = "mdw"
letters = "a ch e ɛ m t"
[sources.bible.respellings]
"ε" = "ɛ"
[sources.transcripts.replacements]
"2" = "mata"
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    contents = {"o.toml": ORTHOGRAPHY, "transcripts.txt": "Mɛ cha 2\n", "bible.txt": "Mε cha 2.\n"}
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_differences_are_reported_and_the_orthography_mends_them(plm, files, caplog):
    arguments = "lexicon", "transcripts.txt", "bible.txt", "--out", "out"
    report = plm(*arguments, "--lang", "mdw")[2] + caplog.text
    assert "letters only in bible: ε (1)" in report and "mε/mɛ" in report
    assert '[sources.bible] in the orthography: respellings = { "ε" = "ɛ" }' in report
    caplog.clear()
    _, out, err = plm(*arguments, "--orthography", "o.toml", "--coverage", "bible.txt")
    assert "differ" not in err + caplog.text
    assert (files / "out").read_text() == "cha ch a\nmata m a t a\nmɛ m ɛ\n"
    assert "covers 2 of 3 words (66.67%)" in out and "1 hold digits" in out


def test_text_and_score_take_the_orthography(plm, files):
    assert (
        plm("text", "transcripts.txt", "bible.txt", "--orthography", "o.toml")[1] == "mɛ cha mata\nmɛ cha\n"
    )
    (files / "ref").write_text("u1 Cha, [noise] 2 Te\u0301!\n")
    (files / "hyp").write_text("u1 cha mata té\n")
    assert plm("score", "ref", "hyp", "--orthography", "o.toml")[1].startswith("%WER 0.00 [ 0 / 3")


def test_a_wrong_key_is_named(plm, files):
    (files / "o.toml").write_text('lang = "mdw"\nleters = "a"\n')
    status, _, err = plm("text", "bible.txt", "--orthography", "o.toml")
    assert status == 1 and "o.toml: leters is not a setting; did you mean letters?" in err


def test_pieces_spell_each_word_exactly(plm, files):
    words = ["ng'ombe", "bɔ̃", "tʰa", "किताब"]  # NFKC would change the third
    (files / "text").write_text(" ".join(words * 5))
    assert plm("lexicon", "text", "--lang", "mdw", "--g2p", "sentencepiece", "--out", "out")[0] == 0
    entries = [line.split() for line in (files / "out").read_text().splitlines()]
    assert {word: "".join(pieces) for word, *pieces in entries} == {word: f"▁{word}" for word in words}
    assert plm("lexicon", "text", "--lang", "mdw", "--piece-model", "out.model", "--out", "again")[0] == 0
    assert (files / "again").read_text() == (files / "out").read_text()


@pytest.fixture
def units(plm, tmp_path):
    def run(*options, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text, encoding="utf-8")
        paths = [tmp_path / name.replace("_", ".") for name in files]
        status, out, err = plm("lexicon", *paths, "--out", tmp_path / "out", "--g2p", "letters", *options)
        assert status == 0, err
        lines = (tmp_path / "out").read_text(encoding="utf-8").splitlines()
        return dict(line.split(" ", 1) for line in lines), out + err

    return run


@pytest.mark.parametrize(
    "words",
    [
        "ma˥ ma˩",
        "t'anta tanta",
        "ka' ka",
        "ma³⁵ ma",
        "ma1 ma2",
        "wasi-kuna-pi=m wasi",
        "s7ek sek",
        "naNa nana",
    ],
)
def test_words_that_differ_get_different_units_with_no_orthography(plm, units, tmp_path, words):
    lexicon, _ = units("--lang", "und", a_txt=words)
    assert set(lexicon) == set(words.split()) and len(set(lexicon.values())) == 2
    assert plm("text", tmp_path / "a.txt", "--lang", "und")[1] == f"{words}\n"


def test_a_dictionary_shows_its_orthography_and_its_homograph_numbers_are_no_tones(units):
    lexicon, _ = units("--lang", "und", a_csv="word,gloss\nka',house\nka,dog\nma1,eat\nma2,go\n")
    assert set(lexicon) == {"ka'", "ka", "ma"}
    lexicon, _ = units("--lang", "und", a_csv="word,gloss\nma1,eat\nma2,go\n", b_txt="ma1 ta3 ma1")
    assert set(lexicon) == {"ma1", "ma2", "ta3"}


@pytest.mark.parametrize(
    "listed", [{"a_txt": "ฉัน\nกิน\nข้าว\nบ้าน\n"}, {"a_csv": "word,gloss\nฉัน,I\nกิน,eat\nข้าว,rice\nบ้าน,home\n"}]
)
def test_a_list_among_the_files_cuts_the_texts_and_the_coverage(units, tmp_path, listed):
    text = tmp_path / "b.txt"
    lexicon, said = units("--lang", "tha", "--coverage", text, **listed, b_txt="ฉันกินข้าว\nแม่กินข้าว\n")
    assert set(lexicon) == {"ฉัน", "กิน", "ข้าว", "บ้าน", "แม่"} and "covers 6 of 6 words" in said


def test_with_no_list_phrases_stay_whole_and_the_user_is_told(units):
    lexicon, said = units("--lang", "cmn", a_txt="我们喜欢吃米饭，他们喜欢吃面条。")
    assert set(lexicon) == {"我们喜欢吃米饭", "他们喜欢吃面条"} and "--word-list" in said
