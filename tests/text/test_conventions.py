import tomllib
from dataclasses import replace

import pytest

from plm.options import from_table
from plm.text.conventions import work_out
from plm.text.normalise import Normaliser
from plm.text.orthography import orthography_text

PLAIN = "kay wasi pay runa mana allin punchaw mayu urqu chakra"


def worked_out(*lines, lang="und", earlier=None, **declared):
    return work_out(Normaliser(lang, **declared), [("", lines)], earlier)


@pytest.mark.parametrize("times", [1, 300])
@pytest.mark.parametrize(
    ("line", "letters", "tones"),
    [
        ("ma˥ ma˩ ta˧ki˩˥", "", "˥˦˧˨˩"),
        ("t'anta tanta", "'", ""),
        ("ka' ka", "'", ""),
        ("'ana ana", "'", ""),
        ("ma³⁵ ma", "", "²³¹⁴⁵"),
        ("ma1 ma2 ni3hao3", "", "12345"),
        ("wasi-kuna-pi=m kay", "", ""),
        ("wasi-kuna-pi kay runa", "", ""),
        ("s7ek ti7 7alu tali", "7", ""),
        ("naNa nana", "", ""),
        ("ka:ta kata ka:", ":", ""),
    ],
)
def test_words_that_differ_stay_apart(line, letters, tones, times):
    normaliser, _ = worked_out(*[line] * times)
    assert normaliser(line) == line.split() and not normaliser.has_number(line)
    assert (normaliser.letter_marks, normaliser.tone_characters) == (letters, tones)


@pytest.mark.parametrize(
    ("lang", "line"),
    [
        ("eng", "1 The boys' well-to-do mother-in-law said: 'don't', in 1999 - on an iPhone, as mp3 or b2b."),
        ("spa", "12 Y dijo: ‘¿Qué?’ —el 3º franco-alemán— en 2020, 5km."),
        ("swa", "3Ng'ombe ‘wa COVID-19’ G20 na G7, Al-Shabaab."),
        ("und", "Pay nirqa: ‘kay wasi’, 'mana' 1999 watapi."),
        ("und", "¹Ñawpaq ²Chaymanta 3Pay 14Kay"),
        ("und", "Wa s' éléngé l' ώbia m' ákoo"),
        ("und", "uJesu waya eThekwini nePhalamende"),
        ("und", "see https://a.org/?x=y&b=c or ana@mail.org"),
    ],
)
def test_ordinary_punctuation_numbers_and_names_are_no_conventions(lang, line):
    normaliser, findings = worked_out(line, lang=lang)
    assert normaliser(line) == Normaliser(lang, word_rules=1)(line)
    assert not normaliser.letter_marks + normaliser.tone_characters
    assert not any(finding.examples for finding in findings)


@pytest.mark.parametrize(
    ("declared", "line", "words"),
    [
        ({"apostrophes": "silent"}, "ka' ka", "ka ka"),
        ({"letters": "a k n"}, "ka' naNa", "ka nana"),
        ({"apostrophes": "silent"}, "koʻu ko'u", "koʻu ko'u"),
        ({"joiners": ""}, "wasi-pi=m", "wasi pi m"),
        ({"capitals": ""}, "naNa", "nana"),
        ({"marks": ""}, "ka:ta", "ka ta"),
        ({"respellings": {"1": "\u0301", "2": "\u0300", "N": "ŋ"}}, "ma1 ma2 naNa", "má mà naŋa"),
    ],
)
def test_what_is_declared_is_not_worked_out(declared, line, words):
    normaliser, findings = worked_out(line, **declared)
    assert normaliser(line) == words.split() and not any(finding.examples for finding in findings)


def test_declaring_no_digits_leaves_them_numbers():
    assert worked_out("ma1 ma2 s7ek", digits="")[0].has_number("ma1")


def test_split_evidence_names_the_setting_and_keeps_the_earlier_answer(caplog):
    first, _ = worked_out(*[PLAIN] * 5, "s7ek")
    grown = [*[PLAIN] * 20, "s7ek"]
    assert first.digits == "7" and worked_out(*grown)[0].digits == ""
    assert "Is a digit a letter?" in caplog.text and 'set digits = "7"' in caplog.text
    assert worked_out(*grown, earlier=first)[0] == first


def test_a_large_plain_text_does_not_drown_a_small_one():
    normaliser, _ = work_out(Normaliser("und"), [("bible", [PLAIN] * 999), ("transcripts", ["ma1 ma2"])])
    assert not normaliser.is_number("ma3")


def test_the_written_file_gives_the_same_orthography_and_leaves_nothing_open():
    sources = {"bible": {"respellings": {'"': "ʔ"}}}
    declared = from_table(Normaliser, {"lang": "que", "strip_accents": True, "sources": sources})
    normaliser, findings = work_out(declared, [("", ["t'anta ma1 ma2 naNa wasi=m"])])
    text = orthography_text(normaliser, findings)
    assert "# Found: t'anta (20.0% of the words)." in text
    assert from_table(Normaliser, tomllib.loads(text)) == normaliser
    assert work_out(normaliser, [("", ["ka' s7ek ta:ta"])]) == (normaliser, [])
    assert work_out(replace(declared, word_rules=1), [("", ["ka' ka"])])[1] == []


@pytest.mark.parametrize(("corpus", "lang"), [("mboshi", "mdw"), ("swahili", "swa")])
def test_the_benchmarks_transcripts_keep_their_words(shared, corpus, lang):
    text = (shared / "data/speech" / corpus / "train/text.raw").read_text(encoding="utf-8")
    lines = [line.partition(" ")[2] for line in text.splitlines()]
    normaliser, _ = worked_out(*lines, lang=lang)
    assert [*map(normaliser, lines)] == [*map(Normaliser(lang, word_rules=1), lines)]
    assert not normaliser.letter_marks


@pytest.mark.parametrize(
    ("line", "words", "letters"),
    [
        ("!Gâi ||goas! #khoab ge |gui kai!gâ #nû", "!gâi ||goas #khoab ge |gui kai!gâ #nû", "!|#"),
        ("!nâ //nâ /nâ =nâ nâ", "!nâ //nâ /nâ =nâ nâ", "!/="),
        ("ǀgui !nâ nâ! /x/", "ǀgui !nâ nâ x", "!"),
        ("Ju|'hoan |'an !'an", "ju|'hoan |'an !'an", "!|'"),
        ("#amani /kay/ =mi wasi!", "amani kay mi wasi", ""),
        ("ña³ʼa² ña³'a² kaʼ¹an¹ ka'¹an¹", "ña³'a² ña³'a² ka'¹an¹ ka'¹an¹", "'"),
        ("ma˥'a˩ ma˥ʼa˩ ma˥a˩", "ma˥'a˩ ma˥'a˩ ma˥a˩", "'"),
        ("ʐwæ#˥ ʐwæ˥ | ʐwæ˧", "ʐwæ#˥ ʐwæ˥ ʐwæ˧", ""),
        ("puri-Ø-n wasi=m wasi-∅-ta Ø-ri-n", "puri-n wasi=m wasi-ta ri-n", ""),
    ],
)
def test_clicks_tones_and_zero_morphs_as_field_workers_type_them(line, words, letters):
    normaliser, findings = worked_out(line)
    assert normaliser(line) == words.split() == normaliser(words)
    assert normaliser.letter_marks == letters and normaliser.apostrophes in ("silent", "inner")
    assert not any(finding.other for finding in findings)


@pytest.mark.parametrize(
    ("transcript", "bible", "words"),
    [
        ("ʻai koʻu kou ʻāina", "‘Ai ko‘u ko'u “kou”", "ʻai koʻu koʻu kou"),
        ("ʻai koʻu ko'u ‘ai", "ʻai ko’u", "ʻai koʻu"),
        ("ya'a yaꞌa ku'u ka'", "Yaꞌa kaꞌ", "ya'a ka'"),
        ("ya'a ka' ka", "Yaꞌa kaꞌ", "ya'a ka'"),
        ("yaꞌa kaꞌ ka", "ya'a kaʼ ka’", "yaꞌa kaꞌ kaꞌ"),
        ("saʻala ʻalim sa'ila ra's", "saʻala sa'ala", "saʻala sa'ala"),
    ],
)
def test_other_sources_spell_the_glottal_stop_as_the_transcripts_do(transcript, bible, words):
    assert worked_out(transcript)[0](bible) == words.split()


def test_a_final_modifier_apostrophe_shows_that_other_sources_have_a_letter_there():
    assert worked_out("ri jaʼ ri cheʼ")[0]("ja’ ja' jaʼ ja") == ["ja'", "ja'", "ja'", "ja"]
