import re
import unicodedata

import pytest

from plm.errors import InputError
from plm.lexicon.builder import make_lexicon
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.lexicon.entries import read_lexicon
from plm.lexicon.g2p import G2pOptions
from plm.text.normalise import Normaliser


def form(text, lang="mdw"):
    return f'<form lang="{lang}"><text>{text}</text></form>'


def entry(forms, kind="stem", rest=""):
    trait = f'<trait name="morph-type" value="{kind}"/>'
    return f"<entry><lexical-unit>{forms}</lexical-unit>{trait}{rest}</entry>"


LIFT = "\n".join(
    [
        '<lift version="0.13">',
        entry(
            form("Chá") + form("ча", "mdw-Cyrl"),
            rest=f"<pronunciation>{form('ˈt͡ʃa', 'mdw-fonipa')}</pronunciation>"
            f"<variant>{form('sha')}</variant>"
            f"<sense><example>{form('an example')}</example></sense>",
        ),
        entry(form("ni"), "suffix", f"<variant>{form('ne')}</variant>"),
        entry(form("ku-")),
        entry(form("end"), "bound root", f"<citation>{form('kwenda')}</citation>"),
        entry(form("mu toto"), "phrase"),
        entry(form("gone")).replace("<entry>", '<entry dateDeleted="2020-01-01">'),
        "</lift>",
    ]
)
TOOLBOX = (
    "\\_sh v3.0 400 MDF\n\\lx Chá\n\\ph t͡ʃa\n\\va sha\n\\de a long\ndefinition\n\n"
    "\\lx ni\n\\ps poss.suf\n\\va ne\n"
    "\\lx ku-\n\\lx -end\n\\lc kwenda\n\\se mu\ntoto\n"
)
CSV = """Gloss,Headword,IPA,Variants,POS
tea,Chá,/t͡ʃa/,sha
,ni,,ne,suffix
,ku-
go,kwenda
child,mu toto,mu toto
"""
FILES = {
    "a.lift": LIFT,
    "a.db": TOOLBOX,
    "a.csv": CSV,
    "b.csv": "My words;;\n\n" + CSV.replace(",", ";"),
    "a.txt": CSV.replace(",", "\t"),
}


def read(path, text, **options):
    path.write_bytes(text.encode())
    return read_dictionaries([path], Normaliser("mdw", **options))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("untidy", [False, True])
def test_whole_words_and_variants_but_no_affixes(tmp_path, name, untidy):
    text = (
        "\ufeff" + unicodedata.normalize("NFD", FILES[name]).replace("\n", "\r\n") if untidy else FILES[name]
    )
    expected = {"chá": [("t͡ʃ", "a")], "sha": [], "kwenda": [], "mu": [], "toto": []}
    assert read(tmp_path / name, text) == expected
    assert is_dictionary(tmp_path / name)


def test_a_last_digit_numbers_a_homograph_unless_it_is_a_tone(tmp_path):
    text = "\\lx ma1\n\\lx ma2\n\\lx ta₂\n\\lx ma2ta1\n"
    assert list(read(tmp_path / "a.db", text)) == ["ma", "ta", "ma2ta1"]
    tones = {"a1": "á", "a2": "à"}
    assert list(read(tmp_path / "a.db", text, respellings=tones)) == ["má", "mà", "ta", "màtá"]
    assert list(read(tmp_path / "lexicon.txt", "mp3 m p i\n")) == ["mp3"]


def test_one_writing_system(tmp_path):
    assert list(read(tmp_path / "a.lift", LIFT, writing_system="mdw-Cyrl")) == ["ча"]
    with pytest.raises(InputError, match="mdw or mdw-Cyrl"):
        read(tmp_path / "a.lift", LIFT, writing_system="fr")


def test_entities_are_not_expanded(tmp_path):
    with pytest.raises(InputError, match="not expanded"):
        read(tmp_path / "a.lift", f'<!DOCTYPE lift [<!ENTITY x "ka">]><lift>{entry(form("&x;"))}</lift>')


def test_a_sheet_without_a_header_is_read_only_if_it_is_clear(tmp_path):
    assert read(tmp_path / "a.csv", "chai,ch ai\nai,ai\nna,n a\n") == {
        "chai": [("ch", "ai")],
        "ai": [("ai",)],
        "na": [("n", "a")],
    }
    with pytest.raises(InputError, match="glosses or pronunciations"):
        read(tmp_path / "a.csv", "chai,tea\nna,and\n")


@pytest.mark.parametrize(
    "text",
    [
        ";;; a comment\nread  R IY1 D\nread(2)  R EH1 D # past\n",
        "read 1.0\tR IY1 D\nread 5e-05\tR EH1 D\n",
        "read 1 R IY1 D\nread 0.5 R EH1 D\n",
        "read 1.0 0.2 1.3 0.9 R IY1 D\nread 0.5 0.2 1.3 0.9 R EH1 D\n",
    ],
)
def test_the_decoders_reader_takes_cmu_and_lexiconp(tmp_path, text):
    (tmp_path / "lexicon").write_text(text)
    assert read_lexicon(tmp_path / "lexicon") == {"read": [("R", "IY1", "D"), ("R", "EH1", "D")]}


def test_a_unit_named_1_is_no_probability(tmp_path):
    (tmp_path / "lexicon").write_text("1st 1 s t\nat a t\n")
    assert read_lexicon(tmp_path / "lexicon")["1st"] == [("1", "s", "t")]


@pytest.mark.parametrize("folder", ["digits", "ipa_dict"])
def test_real_kaldi_lexicons(shared, folder):
    plain, weighted = (shared / "data/formats/kaldi" / folder / f for f in ("lexicon.txt", "lexiconp.txt"))
    assert is_dictionary(plain) and is_dictionary(weighted)
    assert read_lexicon(plain) == read_lexicon(weighted)


def test_real_dictionaries(shared):
    def words(name):
        return set(read_dictionaries([shared / "data/formats" / name], Normaliser("und")))

    assert words("lift/standard_dialects.lift") == {"apu", "ahul"}
    assert words("lift/standard_full-entry.lift") == {"abat", "abatke"}
    flex = words("lift/flex_apalai.lift")
    assert {"ota", "toh"} <= flex and "u" not in flex  # u- is a prefix
    text = (shared / "data/formats/toolbox/daakaka.sfm").read_text("utf-8")
    nouns = set(re.findall(r"^\\lx ([a-z]+)\n\\ps n$", text, re.MULTILINE))
    found = words("toolbox/daakaka.sfm")
    assert len(nouns) > 300 and nouns | {"panyun", "pepyen"} <= found and "nettle" not in found


@pytest.mark.parametrize("separator", [",", ";", " ", "\u00a0"])
def test_a_babel_lexicon_without_its_tabs_is_refused(tmp_path, separator):
    entries = [("bata", "b a . t a"), ("dako", "d a . k o"), ("kana", "k a . n a")]
    (path := tmp_path / "lexicon.txt").write_text("".join(f"{separator.join(row)}\n" for row in entries))
    with pytest.raises(InputError, match="a tab after each word"):
        read_dictionaries([path], Normaliser("ceb"))


def test_a_morpheme_break_is_not_a_phone(tmp_path):
    (path := tmp_path / "a.db").write_text("\\lx kakani\n\\ph [ka-ka=ni]\n")
    assert read_dictionaries([path], Normaliser("mis")) == {"kakani": [tuple("kakani")]}


@pytest.mark.parametrize(
    ("declared", "headwords", "words"),
    [
        ({"clicks": "!/="}, "/nâ //nâ =nû kai/gui -ts =gui-", "/nâ //nâ =nû kai/gui"),
        ({}, "kai/gui =nû ta₂", "kai gui ta"),
        ({"tone_marks": "₂ ₃"}, "ta₂ ta₃", "ta₂ ta₃"),
        ({"tone_marks": "˥"}, "lo˥2", "lo˥"),
        ({"apostrophes": "final", "marks": ":"}, "tz'i'2 ja’₁ ki:2", "tz'i' ja' ki:"),
    ],
)
def test_the_orthography_says_what_in_a_headword_is_a_letter(tmp_path, declared, headwords, words):
    path = tmp_path / "toolbox.db"
    path.write_text("".join(f"\\lx {word}\n" for word in headwords.split()), encoding="utf-8")
    assert list(read_dictionaries([path], Normaliser("und", **declared))) == words.split()


def test_clicks_that_a_text_shows_reach_the_dictionary(tmp_path):
    (tmp_path / "toolbox.db").write_text("\\lx //goas\n\\lx =nû\n", encoding="utf-8")
    (tmp_path / "text.txt").write_text("!gâi /gui =khoab ge\n", encoding="utf-8")
    lexicon, _ = make_lexicon(sorted(tmp_path.iterdir()), tmp_path / "out", Normaliser("naq"), G2pOptions())
    assert set(lexicon) == {"!gâi", "/gui", "=khoab", "ge", "//goas", "=nû"}
