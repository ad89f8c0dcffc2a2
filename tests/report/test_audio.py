from pathlib import Path

import numpy as np
import soundfile

from plm.corpora.corpus import Corpus
from plm.report.audio import clips


def test_a_recording_that_is_gone_costs_only_its_own_audio(tmp_path, caplog):
    corpus = Corpus(Path())
    for name in ("gone", "kept"):
        soundfile.write(tmp_path / f"{name}.wav", np.zeros((8000, 2)), 8000)
        corpus.add_recording(name, tmp_path / f"{name}.wav")
        corpus.add_utterance(name, name, "a", start=0.25)
    (tmp_path / "gone.wav").unlink()
    found = dict(clips([*corpus.recordings.values()], [*corpus.supervisions.values()]))
    assert {key: clip["seconds"] for key, clip in found.items()} == {"kept": 0.75}
    assert "gone.wav" in caplog.text
