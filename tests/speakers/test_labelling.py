from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter

from plm.annotations.document import Document, Segment
from plm.audio.sound import Sound
from plm.errors import InputError
from plm.lattice.word import Word
from plm.speakers.clustering import best_path
from plm.speakers.labelling import with_speakers
from tests.speakers.conftest import RATE, sound, talk, who


@pytest.mark.parametrize("people", [["Ben"], ["Ben", "Ana"], ["Cy", "Ana", "Ben"]])
@pytest.mark.parametrize("is_given", [False, True])
def test_each_word_goes_to_its_speaker(people, is_given):
    samples, draft = talk(people * 8)
    found = with_speakers(draft, sound(samples), len(people) if is_given else "auto")
    assert who(found) == {(person, f"speaker{number}") for number, person in enumerate(people, 1)}
    assert found.words == draft.words
    assert found.text == draft.text
    assert all(one.begin <= one.words[0].begin and one.words[-1].end <= one.end for one in found.segments)


@pytest.mark.parametrize("count", [1, 3])
def test_a_given_number_is_obeyed(count):
    samples, draft = talk(["Ana", "Ben"] * 4)
    assert len({one.speaker for one in with_speakers(draft, sound(samples), count).segments}) == count


def test_a_real_reader_in_several_sessions_and_through_two_microphones_is_one_speaker(shared):
    files = sorted((shared / "data/speech/swahili/audio").glob("reader-test*.opus"))[:3]
    samples = np.concatenate([block for file in files for block in Sound.open(file).stream(RATE)])
    samples[len(samples) // 2 :] = 0.1 * lfilter([1, -0.7], [1], samples[len(samples) // 2 :])
    words = tuple(Word("a", at, at + 0.4) for at in np.arange(0, len(samples) / RATE - 0.4, 0.4).tolist())
    found = with_speakers(Document([Segment(0, words[-1].end, "", words, checked=False)]), sound(samples))
    assert [one.speaker for one in found.segments] == ["speaker1"]


def test_a_speaker_keeps_to_a_channel_and_a_channel_may_hold_two():
    (left, one), (right, other) = talk(["Ana", "Ben"] * 6), talk(["Ana"] * 12, seed=1)
    segments = [replace(s, channel=channel) for channel, own in enumerate((one, other)) for s in own.segments]
    found = with_speakers(Document(segments), sound(left, right))
    assert {(s.channel, s.words[0].word, s.speaker) for s in found.segments} == {
        (0, "Ana", "speaker1"),
        (1, "Ana", "speaker2"),
        (0, "Ben", "speaker3"),
    }
    assert {s.speaker for s in with_speakers(Document(segments), sound(left, right), 1).segments} == {
        "speaker1"
    }


def test_what_a_person_wrote_is_neither_split_nor_relabelled():
    samples, draft = talk(["Ana", "Ana", *["Ben", "Ana"] * 5])
    hers, labelled = replace(draft.segments[0], checked=True), replace(draft.segments[1], speaker="speaker1")
    found = with_speakers(Document([hers, labelled, *draft.segments[2:]]), sound(samples))
    assert replace(found.segments[0], speaker="") == hers
    assert found.segments[1] == labelled
    assert {one.speaker for one in found.segments[2:]} == {"speaker2", "speaker3"}
    both = replace(draft.segments[2], checked=None)
    assert len(with_speakers(Document([both]), sound(samples), 2).segments) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("words", "speakers", "gain"), list(product([0, 1, 2, 5], ["auto", 4], [0, 1])))
def test_a_few_words_or_silence_are_no_fault(words, speakers, gain):
    samples, draft = talk(["Ana"])
    draft = Document([replace(one, words=one.words[:words]) for one in draft.segments])
    found = with_speakers(draft, sound(gain * samples), speakers)
    assert found.words == draft.words
    assert found.segments[0].speaker == "speaker1"
    assert speakers == 4 or len(found.segments) == 1


@pytest.mark.parametrize("speakers", [0, 51, "two", True, 2.0])
def test_an_impossible_number_is_refused(speakers):
    with pytest.raises(InputError, match="auto or a number"):
        with_speakers(Document([]), sound(np.zeros(10)), speakers)


def test_the_path_is_the_best_of_all():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores, costs = rng.normal(size=(6, 3)), rng.uniform(0, 2, 6)
        paths = np.array(list(product(range(3), repeat=6)))
        worth = scores[np.arange(6), paths].sum(1) - np.where(np.diff(paths), costs[1:], 0).sum(1)
        assert best_path(scores, costs).tolist() == paths[worth.argmax()].tolist()
