"""Where sentences and segments end."""

from types import SimpleNamespace

import numpy as np
import pytest

from plm import Decoder, SpeechOptions
from plm.annotations.document import Segment
from plm.audio.speech_detection import Piece
from plm.lattice.word import Word
from plm.pipeline.segmenting import cut_to_length
from plm.pipeline.sentences import decode_sentences

# The only likely sentence is "a b".
ARPA = """\\data\\\nngram 1=5\nngram 2=3\n
\\1-grams:\n-9 <unk>\n-99 <s> -3\n-0.5 </s>\n-0.5 a -3\n-0.5 b -3\n
\\2-grams:\n0 <s> a\n0 a b\n0 b </s>\n\n\\end\\\n"""


@pytest.mark.parametrize(
    ("method", "expected"), [("fused", ["a b", "a b", "a", "b"]), ("greedy", ["a b a b a", "b"])]
)
def test_the_lm_ends_sentences_at_short_pauses(tmp_path, method, expected):
    """Each word is a piece, with no boundary token at its edges. Only the last pause is long."""
    (lm := tmp_path / "lm.arpa").write_text(ARPA, encoding="utf-8")
    parts = ({"a": [["a"]], "b": [["b"]]}, lm) if method == "fused" else ()
    weights = {"lm_weight": 1.0, "word_bonus": 0.0, "word_lm_share": 0.999}
    decoder = Decoder(["<blk>", "|", "a", "b"], *parts, method=method, settings=weights)
    heard, begins = [], [0, 55, 110, 165, 220, 400]
    for begin, token in zip(begins, [2, 3] * 3, strict=True):
        frames = np.where(np.eye(4)[[0] * 12 + [token] + [0] * 12], 0, -20).astype(np.float32)
        heard.append((Piece(begin, begin + 50, None, begin, False, (begin + 15, begin + 35)), frames))
    acoustic = SimpleNamespace(sample_rate=100, frame_seconds=0.02, tokens=decoder.tokens)
    sentences = list(decode_sentences(heard, acoustic, decoder, decoder.rough(), 0.7))
    assert [" ".join(word.word for word in one.words) for one in sentences] == expected
    assert [one.ends_at_pause for one in sentences] == [False] * (len(expected) - 2) + [True, True]
    times = [one.origin + word.end for one in sentences for word in one.words]
    assert times == pytest.approx(np.array(begins) / 100 + 0.26, abs=0.1)


def cut(spans, end):
    words = tuple(Word("w", *span) for span in spans)
    return list(cut_to_length([(Segment(0, end, "", words), True)], SpeechOptions(), " ".join))


def test_segments_end_at_the_best_pauses():
    spans = [(n / 2, n / 2 + 0.45) for n in range(32) if n not in (8, 21)]
    assert [(one.begin, one.end) for one in cut(spans, 16)] == [(0, 4.225), (4.225, 10.725), (10.725, 16)]


def test_no_cut_falls_between_the_pieces_of_a_word():
    words = tuple(Word("w", n, n + 0.9)._replace(attached=n % 2 == 1) for n in range(10))
    parts = cut_to_length([(Segment(0, 10, "", words), True)], SpeechOptions(), " ".join)
    assert [word for one in parts for word in one.text.split()] == ["ww"] * 5


@pytest.mark.parametrize("spans", [[], [(15, 16)], [(0, 20)], [(1, 2), (2, 12), (19, 20)]])
def test_the_limit_holds_for_long_words_and_wordless_sound(spans):
    parts = cut(spans, 20)
    assert sum(len(one.words) for one in parts) == len(spans)
    assert all(0 < one.end - one.begin <= 8 for one in parts)
    assert all(one.begin <= word.begin < word.end <= one.end for one in parts for word in one.words)
