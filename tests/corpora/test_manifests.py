"""Manifests that Lhotse itself wrote."""

import numpy as np
import pytest
import soundfile
from lhotse import CutSet, Recording, RecordingSet, SupervisionSegment, SupervisionSet

from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus
from plm.errors import InputError

SPOKEN = [(0.5, 1, 1, "yes"), (2, 1.5, 0, "yes")]


@pytest.fixture
def cuts(tmp_path):
    soundfile.write(tmp_path / "r.wav", np.zeros((32000, 2)), 8000)
    segments = [SupervisionSegment(f"u{i}", "r", *fields) for i, fields in enumerate(SPOKEN)]
    recordings = RecordingSet.from_recordings([Recording.from_file(tmp_path / "r.wav")])
    whole = CutSet.from_manifests(recordings, SupervisionSet.from_segments(segments))
    return whole.trim_to_supervisions(keep_overlapping=False).to_eager()


def read_back(cuts, folder, decomposed):
    if decomposed:
        recordings = {cut.recording_id: cut.recording for cut in cuts}
        RecordingSet.from_recordings(recordings.values()).to_file(folder / "recordings.jsonl.gz")
        segments = [one.with_offset(cut.start) for cut in cuts for one in cut.supervisions]
        SupervisionSet.from_segments(segments).to_file(folder / "supervisions.jsonl.gz")
    else:
        cuts.to_file(folder / "cuts.jsonl.gz")
    corpus = read_corpus(folder, ReadOptions())
    found = [(r["start"], r["duration"], r["channel"], r["text"]) for r in corpus.supervisions.values()]
    assert found == [pytest.approx(one, abs=1e-3) for one in SPOKEN]
    assert {(r["duration"], "transforms" in r) for r in corpus.recordings.values()} == {(4, False)}
    return corpus


@pytest.mark.parametrize("decomposed", [False, True])
def test_perturbed_copies_give_way_to_their_originals(cuts, tmp_path, decomposed):
    copies = cuts.perturb_speed(0.9) + cuts.perturb_tempo(1.1) + cuts.perturb_volume(2)
    corpus = read_back((copies + cuts).to_eager(), tmp_path, decomposed)
    assert list(corpus.supervisions) == ["u0", "u1"]
    [line] = corpus.describe_dropped()
    assert line.startswith("dropped 6: it is a perturbed copy")


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_lone_perturbed_copy_is_played_as_recorded(cuts, tmp_path, decomposed):
    changed = cuts.resample(16000).perturb_speed(1.1).perturb_speed(1.2).to_eager()
    assert not read_back(changed, tmp_path, decomposed).dropped.left_out


def test_audio_without_supervisions_serves_where_no_text_is_needed(cuts, tmp_path):
    RecordingSet.from_recordings([cuts[0].recording]).to_file(path := tmp_path / "recordings.jsonl")
    with pytest.raises(InputError, match=r"put supervisions\.jsonl beside it"):
        read_corpus(path, ReadOptions())
    assert read_corpus(path, ReadOptions(needs_text=False)).supervisions["r"]["duration"] == 4
    cuts.drop_supervisions().to_file(path := tmp_path / "cuts.jsonl")
    records = read_corpus(path, ReadOptions(needs_text=False)).supervisions.values()
    assert [(r["start"], r["duration"], r["channel"]) for r in records] == [one[:3] for one in SPOKEN]
