from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from lhotse import Recording, SupervisionSegment

from plm.acoustic.features import compute_features
from plm.acoustic.options import FeatureOptions
from plm.text.tokens import Tokens

RATE = 8000
HERTZ = {"a": 400, "t͡ʃ": 1200, "i": 2600}
LEXICON = {"chai": [("t͡ʃ", "a", "i")], "ia": [("i", "a")], "ich": [("i", "t͡ʃ")]}


def whistle(words, rng):
    """A language of tones, with a pause after each word."""
    parts = [np.zeros(RATE // 10)]
    for word in words:
        for phone in LEXICON[word][0]:
            time = np.arange(rng.integers(700, 1000)) / RATE
            parts.append(0.3 * np.sin(2 * np.pi * HERTZ[phone] * time))
        parts.append(np.zeros(RATE // 10))
    samples = np.concatenate(parts)
    return samples + rng.normal(0, 0.002, len(samples))


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tones"), np.random.default_rng(0)

    def split(name, count):
        texts = [rng.choice(list(LEXICON), 3).tolist() for _ in range(count)]
        clips = [whistle(words, rng) for words in texts]
        soundfile.write(folder / f"{name}.wav", np.concatenate(clips), RATE)
        recordings = [Recording.from_file(folder / f"{name}.wav")]
        ends = np.cumsum([len(clip) for clip in clips]).tolist()
        supervisions = [
            SupervisionSegment(
                f"{name}/{n}", name, (end - len(clip)) / RATE, len(clip) / RATE, text=" ".join(words)
            )
            for n, (words, clip, end) in enumerate(zip(texts, clips, ends, strict=True))
        ]
        cuts = compute_features(recordings, supervisions, folder / name, FeatureOptions(RATE, 24))
        return SimpleNamespace(recordings=recordings, supervisions=supervisions, cuts=cuts)

    tokens = Tokens.from_symbols(["<blk>", "|", *HERTZ])
    return SimpleNamespace(train=split("train", 24), dev=split("dev", 4), lexicon=LEXICON, tokens=tokens)
