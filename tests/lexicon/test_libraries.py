import os
import subprocess
import sys

from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.nearest import nearest_phones
from plm.text.normalise import Normaliser

CODE = """
from plm.lexicon.g2p import pronounce
from plm.lexicon.nearest import nearest_phones
from plm.text.normalise import Normaliser
print(ascii([pronounce(["chai"], Normaliser("swa")), nearest_phones(["\\u0253"], ["a", "b", "s"])]))
"""


def test_python_users_need_no_utf8_locale():
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run(
        [sys.executable, "-c", CODE], env=os.environ | locale, capture_output=True, text=True
    )
    assert done.stdout.strip() == ascii([{"chai": [("t͡ʃ", "a", "i")]}, {"ɓ": ("b",)}]), done.stderr


def test_babels_kazakh_table_has_the_cyrillic_i():
    normaliser = Normaliser("kaz")
    lexicon = pronounce(normaliser("бiл"), normaliser, G2pOptions("kaz-Cyrl-bab"))
    assert lexicon == {"б\u0456л": [("b", "ɘ", "l")]}


def test_an_affricate_needs_no_tie_bar():
    assert nearest_phones(["tʃ", "dz"], ["t", "d", "z", "ʃ", "t͡ʃ", "d͡z"]) == {"tʃ": ("t͡ʃ",), "dz": ("d͡z",)}
    assert nearest_phones(["t͡ʃ"], ["t", "ʃ", "tʃ"]) == {"t͡ʃ": ("tʃ",)}
