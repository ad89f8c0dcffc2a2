import numpy as np
import pytest

from plm.lexicon.entries import write_lexicon
from plm.lm.options import LmOptions
from plm.lm.train import train_lm

CONSONANTS = ("k", "m", "t͡ʃ", "s", "n")


@pytest.fixture(scope="session")
def language(tmp_path_factory):
    """A folder with text.txt and lexicon.txt. A word has three syllables that share a vowel."""
    folder = tmp_path_factory.mktemp("a language")
    rng = np.random.default_rng(0)
    lexicon = {}
    for vowel in "aé":
        for consonants in rng.choice(CONSONANTS, (20, 3)).tolist():
            phones = tuple(phone for consonant in consonants for phone in (consonant, vowel))
            lexicon["".join(phones)] = [phones]
    lines = [" ".join(rng.choice(list(lexicon), 3)) for _ in range(150)]
    write_lexicon(folder / "lexicon.txt", lexicon | {"zu": [("z", "u")]})
    (folder / "text.txt").write_text("\n".join([*lines, "stray stray", ""]), encoding="utf-8")
    return folder


@pytest.fixture(scope="session")
def trained(language):
    return train_lm([language / "text.txt"], language / "lexicon.txt", language / "lm", LmOptions(units=64))
