import json

import numpy as np
import pytest
import soundfile
from lhotse import Recording, SupervisionSegment

from plm.errors import InputError
from plm.speakers.enrolment import enrol, is_name
from plm.speakers.known import names_of, read_voices, write_voices
from plm.speakers.labelling import with_speakers
from plm.speakers.voice import Voice
from tests.speakers.conftest import RATE, sound, talk, who


def corpus(folder, speakers):
    """`speakers` gives the people whom each label covers, in a recording each."""
    recordings, supervisions = [], []
    for label, person in ((label, person) for label, people in speakers.items() for person in people):
        key = f"r{len(recordings)}"
        soundfile.write(folder / f"{key}.wav", talk([person] * 8, seed=7)[0], RATE)
        recordings.append(Recording.from_file(folder / f"{key}.wav"))
        supervisions += (SupervisionSegment(f"{key}-{n}", key, 3 * n, 3, speaker=label) for n in range(8))
    return recordings, supervisions


def test_known_voices_are_named_and_a_stranger_is_not(tmp_path):
    write_voices(tmp_path / "v.json", enrol(*corpus(tmp_path, {"Ana": ["Ana"], "Ben": ["Ben"]})))
    known = read_voices(tmp_path / "v.json")
    samples, draft = talk(["Ben", "Cy"] * 8)
    assert who(with_speakers(draft, sound(samples), known=known)) == {("Ben", "Ben"), ("Cy", "speaker1")}


def test_no_name_goes_to_a_steady_sound_or_as_a_second_choice():
    ana = Voice(60.0, 5.0, np.diag(np.geomspace(40, 1, 12)))
    sister = ana._replace(covariance=np.diag(np.geomspace(50, 0.8, 12)))
    assert names_of([sister], {"Ana": ana}) == {0: "Ana"}
    assert names_of([ana, ana], {"Ana": ana, "Her sister": sister}) == {0: "Ana"}
    assert names_of([Voice(0.2, 5.0, np.zeros((12, 12)))], {"Ana": ana}) == {}


def test_the_first_version_of_the_file_opens(tmp_path):
    voices = {"Ana": {"seconds": 80.5, "pitch": 5.4, "covariance": np.eye(12).tolist()}}
    text = json.dumps({"format": "plm list of voices", "version": 1, "voices": voices})
    (path := tmp_path / "v.json").write_text(text, encoding="utf-8")
    assert read_voices(path)["Ana"][:2] == (80.5, 5.4)


def test_a_label_of_several_people_and_lost_audio_give_no_name(tmp_path):
    made = corpus(tmp_path, {"Lost": ["Cy"], "guest": ["Ana", "Ben"], "Cy": ["Cy"]})
    (tmp_path / "r0.wav").unlink()
    assert list(enrol(*made)) == ["Cy"]


def test_placeholders_are_no_names():
    def passes(speaker):
        return is_name(SupervisionSegment("story-1", "story", 0, 1, speaker=speaker))

    assert all(map(passes, ["Ana", "JK", "abiayi", "MEE009", "李", "Jean_Pierre", "राम", "Gautier"]))
    tools = ["plm@1", "plm", "speaker1", "story-speaker2", "SPEAKER_00", "Speaker_A", "spk3", "tx", "default"]
    assert not any(map(passes, [None, "story", "story-1", "A", "S1", "12", "101_10033_A", "ab" * 64, *tools]))


@pytest.mark.parametrize("damage", [{"covariance": [1]}, {"covariance": [[-1] * 12] * 12}, {"pitch": None}])
def test_a_damaged_file_is_refused(tmp_path, damage):
    write_voices(path := tmp_path / "v.json", enrol(*corpus(tmp_path, {"Ana": ["Ana"]})))
    fields = json.loads(path.read_bytes())
    fields["voices"]["Ana"] |= damage
    path.write_text(json.dumps(fields), encoding="utf-8")
    with pytest.raises(InputError, match="damaged"):
        read_voices(path)
