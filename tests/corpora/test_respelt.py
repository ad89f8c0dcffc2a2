import numpy as np
import soundfile

from plm.corpora.corpus import ReadOptions
from plm.corpora.manifests import write_manifests
from plm.corpora.speech import read_corpus
from plm.text.normalise import Normaliser


def test_imported_text_is_not_respelt_again(tmp_path):
    (source := tmp_path / "source").mkdir()
    soundfile.write(source / "u.wav", np.zeros(8000), 8000)
    (source / "u.txt").write_text("Cai")
    normaliser = Normaliser("mis", respellings={"c": "ch"})
    write_manifests(tmp_path / "imported", read_corpus(source, ReadOptions(), normaliser))
    [again] = read_corpus(tmp_path / "imported", ReadOptions(), normaliser).supervisions.values()
    assert again["text"] == "chai"
