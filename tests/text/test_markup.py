"""The examples follow each convention's own description. The sentences are model-written."""

import random

import pytest

from plm.text.markup import HOLE, IGNORED, RECURRING_TAGS, UNDECIDED, Markup
from plm.text.normalise import Normaliser

CORPUS = ["mimi pia nitakuja kesho", "ndiyo tulienda sokoni jana", "watoto wanakuja leo", "alisema habari"]


def read(transcript, *others, orthography=None):
    reading = Markup([*CORPUS, transcript, *others], orthography).read(transcript)
    return reading.fault or " ".join((orthography or Normaliser("swa"))(reading.text))


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("ñuqaqa <buenos dias hermano> nirqani", "ñuqaqa buenos dias hermano nirqani"),
        ("ñuqaqa <escuela> nirqani", "ñuqaqa escuela nirqani"),
        ("ndiyo [mimi pia nitakuja] kesho", "ndiyo mimi pia nitakuja kesho"),
        ("ndiyo (sokoni) kesho", "ndiyo sokoni kesho"),
        ("ndiyo ((sokoni)) kesho", "ndiyo sokoni kesho"),
        ("ndiyo [[mimi pia]] kesho", "ndiyo mimi pia kesho"),
        ("ndiyo [mimi <pia> [noise]] kesho", "ndiyo mimi pia kesho"),
        ("ndiyo soko(?) kesho", "ndiyo soko kesho"),
        ("ndiyo nita[kuja kesho", "ndiyo nitakuja kesho"),
        ("(ni)takuja s<um>ulat", "nitakuja sumulat"),
        ("alisema <<njoo hapa>>", "alisema njoo hapa"),
        ("alisema <foreign>good day</foreign> [en]fine[/en]", "alisema good day fine"),
        ("nini??? www.kesho.com", "nini www kesho com"),
        # CHAT
        ("<a dog> [/] a dog [: hound] [* s] . [+ RES]", "a dog a dog"),
        ("&-uh &+ni mimi &=laughs 0pia kesho@s:eng +...", "uh ni mimi kesho"),
        ("+< <mimi pia> [<] soko [?] [=! cries] \x15120_950\x15", "mimi pia soko"),
        # Jefferson and GAT
        ("nd[i::yo (0.5) >mimi pia< .hh °kesho° ((walks off)) (.)", "ndiyo mimi pia kesho"),
        ("<<lachend> mimi pia> (--) °hh ((hustet))", "mimi pia"),
        # Du Bois
        ("(TSK) (H) [2mimi pia2] <@ njoo @> <L2 good day L2> @@", "mimi pia njoo good day"),
        # DoReCo and Elpis
        ("<<fs>ni> <p:> <<fp>> mimi <<fm>bueno>", "ni mimi bueno"),
        ("mimi pia @ENG@ me too", "mimi pia"),
    ],
)
def test_spoken_words_stay(written, said):
    assert read(written) == said


@pytest.mark.parametrize(
    "note",
    [
        *("[noise]", "<laugh>", "(laughs)", "{cough}", "((risas))", "[СМЕХ]", "*sighs*", "++noise++", "[um]"),
        *("[dog barking]", "[background noise]", "[clears throat]", "<no-speech>", "[disfluency]", "</s>"),
        *(
            "[00:12]",
            "(1:05.2)",
            "[00:01:02 - 00:01:09]",
            "#00:01:23-4#",
            "(1.5)",
            "（笑）",
            "[note: check this]",
            "[3]",
        ),
        *("[points to the tree]", "(lit. big house)", "[sic]", "('the dog')", "((walks to the window))"),
    ],
)
def test_notes_go(note):
    assert read(f"ndiyo {note} kesho") == "ndiyo kesho"
    assert read(f"ndiyo kesho {note}") == "ndiyo kesho"


@pytest.mark.parametrize(
    "hole",
    [
        *("xxx", "yyy", "www", "XXX", "xx", "???", "??", "***", "****", "(())", "(( ))", "(   )", "[...]"),
        *(
            "<unk>",
            "<UNK>",
            "[unintelligible]",
            "[inaudible 00:12]",
            "(unv.)",
            "[нрзб]",
            "[unclear]",
            "(xxx)",
        ),
        *(
            "<foreign>",
            "<<ui>>",
            "<SPOKEN_NOISE>",
            "[speaks Spanish]",
            "[NAME]",
            "[x 3]",
            "[?]",
            "[mimi xxx]",
        ),
        *("ka???a", "kaxxx", "((unintelligible))", "*inaudible*", "(H) X"),
    ],
)
def test_a_hole_is_never_closed_up(hole):
    assert read(f"ndiyo {hole} kesho") == read(f"{hole}, kesho") == HOLE


@pytest.mark.parametrize("mark", ["%ignore%", "%junk%"])
def test_saymore(mark):
    assert read(mark) == IGNORED


@pytest.mark.parametrize(
    "doubtful",
    [
        "[the old chief]",
        "(goat)",
        "[camera]",
        "<three points>",
        "<música>",
        "<spa: buenos dias>",
        "[laughs",
        "(2)",
    ],
)
def test_what_cannot_be_told_is_not_guessed(doubtful):
    assert read(f"ndiyo {doubtful} kesho") == UNDECIDED


def test_the_corpus_is_evidence():
    assert read("leo [kofi] jana", "[kofi]", "pia [kofi]") == "leo jana"
    assert Markup([f"{word} [kofi]" for word in "abc"]).read("a [kofi]").notes == (
        (RECURRING_TAGS, "[kofi]"),
    )
    assert read("leo [kofi] jana", "kofi") == "leo kofi jana"
    assert read("leo <bueno> jana", "<bueno>", "pia <bueno>") == "leo bueno jana"
    assert read("leo <bueno> jana", "<laugh>", "pia <noise>") == UNDECIDED
    assert read("leo [buenos dias]", "[buenos dias]", "pia [buenos dias]") == UNDECIDED
    assert read("leo [mhm] jana", "[mhm]", "pia [mhm]") != "leo jana"
    assert read("leo ((sokoni)) (.)") == UNDECIDED
    assert read("sil") == ""
    assert read("leo [car] jana", "[noise]") == "leo jana"
    assert read("leo (...) jana", "pia (.)") == "leo jana"
    assert read("leo <pia> [mimi]", *["<jana> [leo]", "<pia> [leo]"]) == UNDECIDED


def test_marks_that_may_be_letters_stay():
    for text in ("ka:na (.) ta↓ka", "t@k p@ra"):
        assert Markup([text]).read(text).text.split() == text.replace("(.)", "").split()
    assert read("ba@s ta???a", orthography=Normaliser("swa", marks="@?")) == "ba@s ta???a"


def test_no_word_is_lost_without_account():
    """Whatever brackets are thrown in, a transcript that is kept has lost only the notes that it lists."""
    rng, words = random.Random(0), " ".join(CORPUS).split()
    marks = [*"[]()<>{}*", "((", "))", "[/]", "[noise]", "xxx", "(.)", "&=laughs", "bueno"]
    texts = [" ".join(rng.choices([*words, *marks], k=8)) for _ in range(1500)]
    markup, kept = Markup([*CORPUS, *texts]), 0
    for text in texts:
        reading = markup.read(text)
        if not reading.fault:
            kept += 1
            found = Normaliser("swa")(" ".join([reading.text, *(note for _, note in reading.notes)]))
            assert sorted(found) == sorted(Normaliser("swa")(text)) and "xxx" not in found, text
    assert kept > 500


NOT_HEARD = """incompris|inaud.|incompr.|illisible|indéchiffrable|pas clair|Inintelligible 00:12|unitelligible
|confuso|indistinto|inint.|indescifrable|no se entiende|imperceptível|inaudível|não se entende|tidak jelas
|takjelas|tidak terdengar|samar|нрзб.|неразб.|непонятно|невнятно|не слышно|ххх|unverstaendlich|undeutlich
|unhörbar|unverständl.|nicht verständlich|can't hear"""


@pytest.mark.parametrize("note", [note.strip() for note in NOT_HEARD.split("|")])
def test_unintelligible_is_no_tag_in_any_working_language(note):
    for marks in ("[{}]", "({})", "(({}))", "<{}>", "{{{}}}", "*{}*"):
        first, *others = (f"{word} {marks.format(note)} kesho" for word in ("mimi", "pia", "leo"))
        assert read(first) == read(first, *others, "leo [noise] <noise> (.)") == HOLE


@pytest.mark.parametrize("hole", ["ххх", "нрзб", "¿?", "inaudível", "inintelligible"])
def test_bare_marks_of_other_languages_are_holes(hole):
    assert read(f"mimi {hole} kesho") == HOLE


def test_one_drawn_out_vowel_does_not_cost_a_corpus_its_long_vowels():
    lines = ["ce:mo'o g ki:", "to:n (.) ha::ha", "s-ke:g a:ñi"]
    assert Markup(lines).read(lines[0]).text == lines[0]


def test_an_elided_tone_goes_and_its_word_stays_whole():
    lines = ["ja1a(3)=e2 ki'3in(3)=on4", "ndi4ka3 ko1o3"]
    assert Markup(lines).read(lines[0])[:2] == (["ja1a=e2 ki'3in=on4"], "")
    assert read("mimi pia(3) kesho") == UNDECIDED
