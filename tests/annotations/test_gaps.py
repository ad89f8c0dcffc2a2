from itertools import pairwise

import pytest

from plm.annotations.document import Tier
from plm.annotations.gaps import find_segments
from plm.annotations.purposes import is_no_transcript, sure_transcripts
from plm.annotations.tiers import Annotation

ANA, BEN = [(1, 3), (3, 5), (9, 19)], [(5.5, 8), (11, 12), (14, 15), (20, 22)]


def tier(spans, text="", end=30):
    edges = sorted({0, end, *(edge for span in spans for edge in span)})
    return [Annotation(*span, text if span in spans else "") for span in pairwise(edges)]


def found(tiers, chosen, speech):
    """What is found is not found again once it is filled, and nor is anything else."""
    speech = [Annotation(begin + 0.1, end + 0.1, "") for begin, end in speech]
    segments = find_segments(tiers, chosen, speech)
    filled = {
        name: [one._replace(text="ia") if one in segments.get(name, ()) else one for one in rows]
        for name, rows in tiers.items()
    }
    assert not any(find_segments(filled, chosen, speech).values())
    return [[one[:2] for one in segments[name]] for name in chosen]


def test_silence_and_what_is_not_segmented_yet_stay_empty():
    assert found({"tx": tier(ANA, end=200)}, ["tx"], [*ANA, (50, 190)]) == [ANA]


@pytest.mark.parametrize("names", [("Ana", "Ben"), ("tx@A", "tx@B")])
@pytest.mark.parametrize("text", ["", "his"])
def test_another_speakers_turn_is_a_gap(names, text):
    tiers, speech = dict(zip(names, (tier(ANA), tier(BEN, text)), strict=True)), [*ANA, BEN[0], BEN[-1]]
    assert found(tiers, names, speech) == [ANA, [] if text else BEN]
    assert found(tiers, names[:1], speech) == [ANA]


def test_turns_that_meet_without_a_pause_go_to_one_speaker():
    ana, ben = [(6, 8), (20, 22)], [(1, 6), (8, 14)]
    speech = [(2, 5), (6, 7.8), (9, 13), (20, 21.8)]
    assert found({"Ana": tier(ana), "Ben": tier(ben)}, ["Ana", "Ben"], speech) == [ana, ben]


def test_a_tier_of_turns_says_which_intervals_are_segments():
    speech = [*ANA, BEN[0]]
    assert found({"who": tier(ANA, "A"), "tx": tier(ANA)}, ["tx"], speech) == [ANA]
    silences = [one._replace(text=one.text or "silent") for one in tier(ANA, "sounding")]
    assert found({"silences": silences, "tx": tier(ANA)}, ["tx"], speech) == [ANA]
    both = [*ANA, BEN[0]]
    turns = [one._replace(text="B") if one[:2] == BEN[0] else one for one in tier(both, "A")]
    tiers = {"turns": turns, "tx@A": tier(both), "tx@B": tier(both)}
    assert found(tiers, ["tx@A", "tx@B"], speech) == [ANA, BEN[:1]]


def test_a_few_translations_hide_no_segment():
    assert found({"tx": tier(ANA), "English": tier(ANA[:1], "hello")}, ["tx"], ANA) == [ANA]


@pytest.mark.parametrize(
    ("tiers", "wanted"),
    [
        ([("ref@A", "A", "r"), ("tx@A", "A", "r"), ("ge@A", "A", "r"), ("tx@B", "B", "b")], ["tx@A", "tx@B"]),
        ([("Transcription", "", "t"), ("Phrase Free Translation", "", "t")], ["Transcription"]),
        (
            [("A_phrase-txt-x", "A", "a"), ("A_word-txt-x", "A", "a"), ("A_word-gls-en", "A", "a")],
            ["A_phrase-txt-x"],
        ),
        ([("Ana", "Ana", "a"), ("Ben", "Ben", "b")], ["Ana", "Ben"]),
        ([("Mboshi", "A", "m"), ("Lingala", "A", "m")], []),
        ([("one", "", "1"), ("two", "", "2")], []),
        ([("freeTranslation", "", "")], []),
    ],
)
def test_transcripts_are_chosen_only_where_there_is_no_doubt(tiers, wanted):
    chosen = sure_transcripts(Tier(*one) for one in tiers if not is_no_transcript(one[0]))
    assert [one.name for one in chosen] == wanted
