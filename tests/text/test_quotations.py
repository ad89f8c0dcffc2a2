"""The sentences are model-written, in the manner of K'iche', Yucatec, Hawaiian and O'odham."""

import random

import pytest

from plm.aligning.script import as_passages, read_aloud
from plm.text.normalise import Normaliser
from plm.text.quotations import without_single_quotes


@pytest.mark.parametrize(
    ("edge", "line", "words"),
    [
        ("final", "Xub'ij: ‘Katpetoq pa ja’ xcha'", "xub'ij katpetoq pa ja xcha'"),
        ("final", "Xub'ij: 'Katpetoq waral' xcha'", "xub'ij katpetoq waral xcha'"),
        ("final", "‘Ma’ in k’áat’, ku t’aan", "ma' in k'áat ku t'aan"),
        ("final", "‘Ko’ox janal’ ‘ja’’ ‘Ma’, ti’ teen.’", "ko'ox janal ja' ma' ti' teen"),
        ("final", "“Tu ya’alaj ‘ma’alob’ ti’ teen”", "tu ya'alaj ma'alob ti' teen"),
        ("final", "‘Kinwaj ri jaʼ’ xchaʼ", "kinwaj ri ja' xcha'"),
        ("final", "‘Kinwaj ri jaʼ", "kinwaj ri ja'"),  # it closes in a later verse
        ("final", "‘Kinwaj na ri nim ja’ pa ri ja.", "kinwaj na ri nim ja' pa ri ja"),
        ("final", "ri ja’, ri che’.", "ri ja' ri che'"),
        ("initial", "‘ai ‘o ia, ‘Aloha ‘oe’ ‘ai", "'ai 'o ia aloha 'oe 'ai"),
        ("final", "’na ja’, 'na ri nim ja pa che'.", "na ja' na ri nim ja pa che'"),
        ("initial", "'oia i te mau ture no' e", "'oia i te mau ture no e"),
        ("initial", "'ai ‘aloha 'oe’", "'ai aloha 'oe"),
        ("initial", "‘‘Ae,’ ‘o ia", "'ae 'o ia"),
        ("anywhere", "‘ana ka’", "'ana ka'"),
        ("anywhere", "'ana ‘kay wasi’ ka'", "'ana kay wasi ka'"),
        ("anywhere", "nin: ‘Kay ‘ana ka’ wasi.’", "nin kay 'ana ka' wasi"),
    ],
)
def test_quotation_marks_go_and_letters_stay(edge, line, words):
    normaliser = Normaliser("und", apostrophes=edge)
    assert normaliser(line) == words.split() == normaliser(words)


def test_a_colon_that_brings_in_a_quotation_is_no_length_mark():
    assert Normaliser("und", marks=":")("ki: kaij: “ki:: «to:n»”") == ["ki:", "kaij", "ki:", "to:n"]


def test_an_aligned_text_pairs_quotation_marks_across_clauses():
    (sentence,) = read_aloud(
        as_passages(["‘Jo’, katpetoq waral’"]), Normaliser("quc", apostrophes="final"), ""
    )
    assert sentence.words == ["jo'", "katpetoq", "waral"]


def test_an_apostrophe_after_a_click_or_a_joiner_opens_no_quotation():
    normaliser = Normaliser("und", apostrophes="final", clicks="|", joiners="-")
    assert normaliser("|'an ka' wa-'a ka'") == ["|'an", "ka'", "wa-'a", "ka'"]


@pytest.mark.parametrize("edge", ["final", "initial", "anywhere"])
def test_only_single_quotation_marks_are_ever_removed(edge):
    draw, marks = random.Random(0), dict.fromkeys(map(ord, "'‘’`"))
    for _ in range(2000):
        line = "".join(draw.choices("aAln  ''‘’`ʼ,.:-", k=draw.randrange(16)))
        rest = without_single_quotes(line, edge)
        assert rest.translate(marks) == line.translate(marks) and len(rest) <= len(line)
