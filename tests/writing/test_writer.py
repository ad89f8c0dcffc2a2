import json
import random
import unicodedata

import pytest

from plm.aligning.batch import _as_written
from plm.annotations.document import Alternative, Document, Passage, Segment
from plm.annotations.files import read_document, render, write_document
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.lattice.word import Word
from plm.recipe.writing import documents_of
from plm.text.normalise import TRANSCRIPTS, Normaliser, SourceRules
from plm.writing.learning import learn_style
from plm.writing.lines import Cutter
from plm.writing.marks import Break
from plm.writing.style import Style
from plm.writing.timing import END, INSIDE, TURN, Gap, Timing
from plm.writing.writer import Writer
from tests.corpora.test_importers import silence

PLAIN = Normaliser("und")
CZECH = ["Myslím, že Petr přijde.", "Kde je ten klíč?", "Vím, že to Petr má.", "To je dobré. Jdeme domů."]


def style_of(lines, normaliser=PLAIN, texts=(), heard=(), times=20):
    said = random.Random(0).sample(lines * times, len(lines) * times)
    recording = Document([Segment(n, n + 1, line) for n, line in enumerate(said)])
    return learn_style([recording], normaliser, [map(Cutter(normaliser), one) for one in texts], heard)


def draft(words, begin=0.0, **fields):
    """A `|` among the words is a pause of half a second."""
    timed, reached = [], begin
    for word in words.split():
        if word != "|":
            timed.append(Word(word, reached, reached + 0.5, 0.9))
        reached += 0.5
    return Segment(begin, reached, words, tuple(timed), checked=False, **fields)


def written(style, normaliser, *segments, her_segments=False):
    drafts = [draft(one, 100.0 * n) if isinstance(one, str) else one for n, one in enumerate(segments)]
    return [
        one.text for one in Writer(style, normaliser)(Document(drafts), her_segments=her_segments).segments
    ]


@pytest.fixture(scope="module")
def czech():
    return style_of(CZECH)


NFD = [unicodedata.normalize("NFD", one) for one in ("bá kéna", "tó míra", "sú lá")]
RESPELT = Normaliser("und", sources={TRANSCRIPTS: SourceRules({"2": "iba", "21": "kumi moja"}, {"c": "ch"})})

# An orthography, transcripts, decoded words of which some are new, and what she would type.
CASES = {
    "none": (PLAIN, ["ka ta", "mi lo su"], "lo ka nu", "lo ka nu"),
    "apostrophe": (PLAIN, ["ng’ombe wa", "ng’aa ni"], "wa ng'oa", "wa ng’oa"),
    "saltillo": (
        Normaliser("und", glottal_letter="'", apostrophes="anywhere"),
        ["ꞌAna kaꞌ."],
        "'olo ta'",
        "ꞌOlo taꞌ.",
    ),
    "okina": (Normaliser("haw", glottal_letter="ʻ", apostrophes="initial"), ["Ko'u ko'a."], "haʻi", "Ha'i."),
    "elision": (PLAIN, ["Wa adí l' itámbí", "Bá l' ikwáa"], "wa l ikwáa", "Wa l' ikwáa"),
    "quotes": (
        PLAIN,
        ["He said ‘go on’ to us.", "“Go,” he said."],
        "he said go on to us",
        "He said go on to us.",
    ),
    "decomposed": (PLAIN, NFD, "bá nú", "ba\u0301 nu\u0301"),
    "capital letters": (Normaliser("und", capitals="N"), ["Ta naNa.", "Ka Nu."], "nana Nu", "nana Nu."),
    "dotted i": (Normaliser("tur"), ["Işık İzmir var.", "İyi gün."], "ilk izmir var", "İlk İzmir var."),
    "dotless i": (Normaliser("tur"), ["Işık var.", "İyi gün."], "ılık", "Ilık."),
    "dropped tones": (Normaliser("und", tone_marks="1 2", tones="drop"), ["ma1 li2"], "li ma", "li2 ma1"),
    "accents": (Normaliser("spa", strip_accents=True), ["el niño comió"], "el nino", "el niño"),
    "hyphen": (PLAIN, ["Je-li to tak.", "To je tak."], "je li to tak", "Je-li to tak."),
    "zero morph": (Normaliser("und", joiners="-="), ["wasi-Ø ka=m"], "wasi ka=m", "wasi-Ø ka=m"),
    "rules": (RESPELT, ["cai 2 na", "na 21 cura"], "chapa iba kumi moja", "capa 2 21"),
    "variants": (Normaliser("und", respellings={"ε": "ɛ"}), ["bεlε mε", "tɛ kε"], "tɛ sɛ", "tɛ sε"),
    "inner capital": (
        Normaliser("zul"),
        ["Wathi uJesu kubo.", "Yena wathi kubo."],
        "ujesu wathi ujesu kubo",
        "UJesu wathi uJesu kubo.",
    ),
    "prefix": (Normaliser("zul"), ["Ku uJesu uPetro uMose uJuda."], "ku ulazaru", "Ku uLazaru."),
    "all capitals": (PLAIN, ["KA TA MI", "LO SU"], "lo nu ta", "LO NU TA"),
    "spanish": (PLAIN, ["¿Dónde está Ana?", "Ella come pan."], "dónde está ana", "¿Dónde está Ana?"),
    "french": (PLAIN, ["Où est-il ?", "Il dort ici."], "où est il", "Où est-il ?"),
    "greek": (PLAIN, ["Πού είναι;", "Είμαι εδώ."], "πού είναι | είμαι εδώ", "Πού είναι; Είμαι εδώ."),
    "ethiopic": (PLAIN, ["ሰላም፣ እንዴት ነህ።"], "ሰላም እንዴት ነህ", "ሰላም፣ እንዴት ነህ።"),
    "wordspace": (PLAIN, ["ሰላም፡እንዴት፡ነህ።"], "ሰላም እንዴት ነህ", "ሰላም፡እንዴት፡ነህ።"),
    "arabic": (PLAIN, ["نعم، هل أنت هنا؟"], "نعم هل أنت هنا", "نعم، هل أنت هنا؟"),
    "danda": (PLAIN, ["वह घर गया।", "राम आया।"], "राम आया | वह घर गया", "राम आया। वह घर गया।"),
    "chinese": (
        Normaliser("cmn", words=("你好", "我", "来了")),
        ["你好，我来了。"],
        "你好 我 来了",
        "你好，我来了。",
    ),
    "thai": (Normaliser("tha", words=("กิน", "ข้าว", "ไป")), ["กินข้าว ไปกิน"], "กิน ข้าว ไป กิน", "กินข้าว ไปกิน"),
    "tibetan": (Normaliser("bod"), ["ང་བོད་པ་ཡིན།"], "ང བོད པ ཡིན", "ང་བོད་པ་ཡིན།"),
    "markup": (PLAIN, ["[noise] Ka ta (.) mi."], "ka ta mi", "Ka ta mi."),
}


@pytest.mark.parametrize("name", CASES)
def test_a_draft_is_what_she_would_type_and_normalises_to_its_words(name):
    normaliser, lines, words, typed = CASES[name]
    style, read = style_of(lines, normaliser), normaliser.for_source(TRANSCRIPTS)
    assert written(style, normaliser, words) == [typed]
    draw = random.Random(0)
    known = sorted({*words.replace("|", "").split(), *(word for line in lines for word in read(line))})
    said = [draw.choices(known, k=draw.randint(1, 9)) for _ in range(40)]
    paused = [" ".join(word + draw.choice(["", "", " |"]) for word in one) for one in said]
    assert list(map(read, written(style, normaliser, *paused))) == said


def test_a_mark_is_left_out_where_it_would_be_a_letter():
    normaliser = Normaliser("und", letters="a k t n a!")
    style = style_of(["Kan tan!"], normaliser)
    assert written(style, normaliser, "kan tan", "kan ta") == ["Kan tan!", "Kan ta"]


def test_marks_follow_the_words_and_run_across_segments(czech):
    assert written(czech, PLAIN, "vím že petr přijde kde je klíč") == ["Vím, že Petr přijde. Kde je klíč?"]
    assert written(czech, PLAIN, draft("myslím"), draft("že to petr má", 0.5)) == [
        "Myslím,",
        "že to Petr má.",
    ]


@pytest.fixture(scope="module")
def by_ear():
    """Its words tell nothing of where a sentence ends."""
    draw = random.Random(0)
    return style_of([" ".join(["Ka"] + ["ka"] * draw.randint(2, 7)) + "." for _ in range(100)], times=1)


def test_pauses_her_segments_and_turns_end_sentences(by_ear):
    assert written(by_ear, PLAIN, "ka ka ka | | ka ka") == ["Ka ka ka. Ka ka."]
    touching = draft("ka ka"), draft("ka ka", 1.0)
    assert written(by_ear, PLAIN, *touching) == ["Ka ka", "ka ka."]
    assert written(by_ear, PLAIN, *touching, her_segments=True) == ["Ka ka.", "Ka ka."]
    turns = draft("ka ka", speaker="A"), draft("ka", 1.0, speaker="B"), draft("ka ka", 1.5, speaker="A")
    assert written(by_ear, PLAIN, *turns) == ["Ka ka.", "Ka.", "Ka ka."]


def test_a_turn_tells_what_a_segment_s_end_does_if_the_transcripts_have_none():
    timing = Timing.learn([(Break.SENTENCE, END)] * 1000 + [(Break.NONE, INSIDE)] * 5000, [])
    end, turn = timing.scores([Gap(END, 1), Gap(TURN, 1)], her_segments=True)
    assert turn - turn[0] == pytest.approx(end - end[0])


def test_a_hesitant_speaker_s_pauses_are_learnt():
    lines = ["Ka ka ka ka.", "Ka ka ka.", "Ka ka ka ka ka ka."]
    slow = [Segment(0, 9, "Ka ka ka ka.", draft("ka | ka | ka | ka").words)] * 30
    assert written(style_of(lines), PLAIN, "ka ka | ka ka") == ["Ka ka. Ka ka."]
    assert written(style_of(lines, heard=slow), PLAIN, "ka ka | ka ka") == ["Ka ka ka ka."]


def test_other_texts_give_names_but_no_marks_of_their_own():
    draw = random.Random(0)
    words = ["".join(draw.choices("ptkaiu", k=7)) for _ in range(202)]
    lines = [f"{'Ka'} {word.title() if n % 3 == 0 else word} ta." for n, word in enumerate(words)]
    bible = [line.replace(".", ";") for line in lines] * 2
    style = style_of(lines[:200], texts=[bible], times=1)
    for n in (200, 201):
        assert written(style, PLAIN, lines[n].lower()[:-1]) == [lines[n]]
    bare = style_of([line.lower()[:-1] for line in lines[:200]], texts=[bible], times=1)
    assert written(bare, PLAIN, f"ka {words[201]} | | ta") == [f"ka {words[201]} ta"]


def test_drafts_teach_nothing_and_checked_text_is_not_rewritten(czech):
    segments = [Segment(0, 1, "ka ta", checked=True), *[Segment(1, 2, "Ka, Ta!", checked=False)] * 9]
    assert written(learn_style([Document(segments)], PLAIN), PLAIN, "ka ta") == ["ka ta"]
    hers = Segment(0, 1, "vim ze", draft("vím že").words, checked=True)
    assert written(czech, PLAIN, hers) == ["vim ze"]


def test_alternatives_differ_only_in_their_words_and_survive_elan(czech, tmp_path):
    others = ("myslím že petr", "vím že to přijde", "vím že petr přijde domů", "")
    segment = draft("vím že petr přijde", alternatives=tuple(Alternative(one, -1.0) for one in others))
    write = Writer(czech, PLAIN)
    document = write(Document([segment]))
    texts = ["Myslím, že Petr.", "Vím, že to přijde.", "Vím, že Petr přijde domů.", ""]
    assert [one.text for one in document.segments[0].alternatives] == texts
    assert write(document) == document
    write_document(document, tmp_path / "a.eaf")
    (read,) = read_document(tmp_path / "a.eaf").segments
    assert (read.text, read.checked, read.words) == ("Vím, že Petr přijde.", False, segment.words)
    assert [one.text for one in read.alternatives] == texts
    assert [line.split()[4] for line in render(document, "ctm").splitlines()] == [
        "vím",
        "že",
        "petr",
        "přijde",
    ]


def test_subtitles_part_a_written_text_at_its_words():
    words = draft("chapa iba je li kumi moja ng'oa | | dónde está ana y el nino").words
    segment = Segment(0, 9, "Capa 2 je-li kumi moja, ng’oa. ¿Dónde está Ana y el niño?", words)
    assert render(Document([segment]), "srt").split("\n")[1:7:4] == [
        "00:00:00,000 --> 00:00:03,500",
        "00:00:04,500 --> 00:00:07,500",
    ]
    assert "\n¿Dónde está Ana y el niño?\n" in render(Document([segment]), "srt")


def test_a_style_is_stored_whole(czech, tmp_path):
    czech.write(path := tmp_path / "style.json")
    assert Style.read(path) == czech
    data = json.loads(path.read_text(encoding="utf-8"))
    for damage in ({"timing": {}}, {"breaks": data["breaks"] | {"counts": []}}, {"spelling": {"rules": [1]}}):
        path.write_text(json.dumps(data | damage), encoding="utf-8")
        with pytest.raises(InputError, match="damaged"):
            Style.read(path)


def test_a_shared_style_tells_nothing_of_where_rare_words_stood(tmp_path):
    def shared(secret):
        style = style_of([*CZECH, secret]).shareable({"že", "petr", "zabil", "souseda", "včera", "nožem"})
        style.write(tmp_path / "style.json")
        return (tmp_path / "style.json").read_text(encoding="utf-8")

    text = shared("Včera zabil souseda nožem u Xavera.")
    assert not [word for word in ("včera", "zabil", "souseda", "nožem", "xaver") if word in text.lower()]
    assert '"petr"' in text


def test_a_shared_style_holds_no_run_of_words(tmp_path):
    normaliser = Normaliser("und", sources={TRANSCRIPTS: SourceRules({"7171": "saba moja saba moja"}, {})})
    style = style_of(["piga 7171 leo"], normaliser)
    assert style.spelling.phrases
    style.shareable({"piga", "moja", "saba", "leo"}).write(tmp_path / "style.json")
    assert "saba moja" not in (tmp_path / "style.json").read_text(encoding="utf-8")


def test_a_corpus_keeps_her_unicode_form_for_the_style(tmp_path):
    silence(tmp_path / "a.wav")
    (tmp_path / "a.txt").write_text("Ba\u0301 ke\u0301na.", encoding="utf-8")
    records = list(read_corpus(tmp_path, ReadOptions(), PLAIN).supervisions.values())
    assert records[0]["text"] == "bá kéna"
    assert written(learn_style(documents_of(records), PLAIN), PLAIN, "nú") == ["Nu\u0301."]


def test_an_aligned_part_keeps_its_share_of_the_passage():
    passage = Passage("Řekl: „Je-li to tak, ¿to tak?“ – Ano.")
    parts = ("řekl", "je li to tak", "to tak", "ano", "ne")
    found = _as_written([Segment(0, 1, one, passage=passage) for one in parts], PLAIN)
    assert list(found) == ["Řekl:", "„Je-li to tak,", "¿to tak?“ –", "Ano.", "ne"]
