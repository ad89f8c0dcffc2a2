"""What a recipe works out of its orthography, and what the user makes of that."""

import re

import numpy as np
import pytest
import soundfile

from plm.lexicon.entries import read_lexicon

SETTINGS = """
corpus_dir = "speech"
texts.stories = "stories.txt"
language.lang = "mis"
features.sample_rate = 8000
features.mel_bins = 24
"""


@pytest.fixture
def project(tmp_path):
    def make(words, stories, settings="", space=" "):
        (tmp_path / "speech").mkdir()
        rng = np.random.default_rng(0)
        for number in range(20):
            soundfile.write(tmp_path / f"speech/{number}.wav", rng.normal(0, 0.1, 8000), 8000)
            text = space.join(rng.choice(words.split(), 6))
            (tmp_path / f"speech/{number}.txt").write_text(text, encoding="utf-8")
        (tmp_path / "stories.txt").write_text(stories, encoding="utf-8")
        (tmp_path / "settings.toml").write_text(SETTINGS + settings, encoding="utf-8")
        return tmp_path

    return make


@pytest.fixture
def check(plm):
    def run(folder):
        status, out, err = plm("train", "--check", folder)
        assert status == 0, err
        return out, set(re.findall(r"(\S+): starting", err)), read_lexicon(folder / "exp/lang/lexicon.txt")

    return run


def test_the_orthography_is_shown_and_written_and_then_the_users(project, check):
    words = "t'anta tanta ka' ka naNa nana s7ek wasi-kuna=pi"
    folder = project(words, "Nata' taNa 7asa, 1999.")
    out, _, lexicon = check(folder)
    assert set(lexicon) == {*words.split(), "Nata'", "taNa", "7asa"}
    assert len({variants[0] for variants in lexicon.values()}) == len(lexicon)
    assert 'took capitals = "N", from naNa' in out and "orthography.toml" in out
    assert not check(folder)[1]

    draft = folder / "exp/orthography.toml"
    edited = draft.read_text(encoding="utf-8").replace('capitals = "N"', 'capitals = ""')
    draft.write_text(edited, encoding="utf-8")
    (folder / "speech/0.txt").write_text("ka ka' nana", encoding="utf-8")
    out, _, lexicon = check(folder)
    assert "as you edited it" in out and draft.read_text(encoding="utf-8") == edited
    assert {"nata'", "tana"} <= set(lexicon) and "naNa" not in lexicon


def test_a_word_list_cuts_transcripts_and_texts_and_a_change_to_it_is_noticed(project, check):
    folder = project(
        "我们 喜欢 吃 米饭 他们", "他们喜欢米饭。", 'lexicon.word_lists = ["words.txt"]', space=""
    )
    (folder / "words.txt").write_text("我们\n喜欢\n吃\n米饭\n他们\n", encoding="utf-8")
    assert set(check(folder)[2]) == {"我们", "喜欢", "吃", "米饭", "他们"}
    assert (folder / "exp/text/stories.txt").read_text(encoding="utf-8") == "他们 喜欢 米饭\n"
    (folder / "words.txt").write_text("我们\n喜欢\n吃\n米\n饭\n他们\n", encoding="utf-8")
    assert set(check(folder)[2]) == {"我们", "喜欢", "吃", "米", "饭", "他们"}


def test_the_transcripts_alone_choose_the_g2p(project, check):
    folder = project("sam dan kuda", "сам сам мама мама\n" * 99 + "dan kada\n")
    (folder / "settings.toml").write_text(SETTINGS.replace("mis", "srp"), encoding="utf-8")
    assert check(folder)[2].keys() == {"sam", "dan", "kuda", "kada"}
    assert "srp-Latn rules" in (folder / "exp/pronunciations/g2p.txt").read_text("utf-8")
    assert not check(folder)[1]
    for path in (folder / "speech").glob("*.txt"):
        words = path.read_text("utf-8").translate(str.maketrans("samdnku", "самднку"))
        path.write_text(words, encoding="utf-8")
    _, ran, lexicon = check(folder)
    assert "pronunciations/texts/stories" in ran and lexicon.keys() == {"сам", "дан", "куда", "мама"}
