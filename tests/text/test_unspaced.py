from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plm.annotations.document import Document, Segment
from plm.annotations.subtitles import _cues
from plm.lattice.word import Word
from plm.text.normalise import Normaliser
from plm.text.unspaced import WordCutter, join_words


@pytest.mark.parametrize(
    ("listed", "line", "words"),
    [
        ("ฉัน กิน ข้าว ที่ บ้าน", "ฉันกินข้าวที่บ้าน", "ฉัน กิน ข้าว ที่ บ้าน"),
        ("ไป หา หาม เห มเหสี", "ไปหามเหสี", "ไป หา มเหสี"),  # the longest first word leads nowhere
        ("กิน ม", "แมวกินปี2540", "แมว กิน ปี 2540"),
        ("ຂ້ອຍ ກິນ ເຂົ້າ", "ຂ້ອຍກິນເຂົ້າ", "ຂ້ອຍ ກິນ ເຂົ້າ"),
        ("ខ្ញុំ ញ៉ាំ បាយ ខ", "ខ្ញុំញ៉ាំបាយ។", "ខ្ញុំ ញ៉ាំ បាយ"),
        ("ထမင်း စား တ", "ထမင်းစားတယ်။", "ထမင်း စား တယ်"),
        ("བཀྲ་ཤིས བདེ་ལེགས", "བཀྲ་ཤིས་བདེ་ལེགས་ཞུ་ཡིན།", "བཀྲ་ཤིས བདེ་ལེགས ཞུ ཡིན"),
        ("我们 喜欢 卡拉ok", "我们喜欢卡拉OK，和KTV。", "我们 喜欢 卡拉ok 和 ktv"),
        ("私 は を 飲む", "私はコーヒーを飲む", "私 は コーヒー を 飲む"),
        ("", "ฉันกินข้าว แม่ไป བཀྲ་ཤིས", "ฉันกินข้าว แม่ไป བཀྲ ཤིས"),
    ],
)
def test_a_list_cuts_the_text_and_joining_restores_it(listed, line, words):
    normalise = Normaliser("und", words=tuple(listed.split()))
    assert normalise(line) == words.split() == normalise(words)
    if listed:
        assert normalise(normalise.join(words.split())) == words.split()


def test_spaces_stay_only_where_the_script_has_them():
    assert join_words(["我们", "用", "plm", "和", "བཀྲ་ཤིས", "ཞུ", "na", "wa"]) == "我们用 plm 和 བཀྲ་ཤིས་ཞུ na wa"
    spaced = Normaliser("und", spaces=True, words=("我",))
    assert spaced("我们 用") == ["我们", "用"] and spaced.join(["我们", "用"]) == "我们 用"


@given(
    st.text("一二三", min_size=1, max_size=7), st.sets(st.text("一二三", min_size=1, max_size=3), max_size=5)
)
def test_no_other_cut_leaves_less_over(text, listed):
    def left_over(words):
        return sum(len(word) for word in words if word not in listed)

    every = (
        [text[a:b] for a, b in pairwise([0, *(i + 1 for i, cut in enumerate(cuts) if cut), len(text)])]
        for cuts in product((0, 1), repeat=len(text) - 1)
    )
    words = WordCutter(listed)(text)
    assert "".join(words) == text and left_over(words) == min(map(left_over, every))


def test_long_subtitles_without_spaces_are_parted_between_words():
    words = tuple(Word("好好", n, n + 0.9, 1.0) for n in range(20))
    cues = [cue for cue, _ in _cues(Document([Segment(0, 20, "好好" * 20, words)]))]
    assert len(cues) > 2 and "".join(cue.text for cue in cues) == "好好" * 20
    assert all(len(cue.text) == 2 * round(cue.end - cue.begin) for cue in cues)
