import pytest

from plm.intent.sentences import sentence_words


@pytest.mark.parametrize(
    ("typed", "heard"),
    [
        ("Play “Heroes”, please!", "play heroes please"),
        ("Cafe\u0301 at 10:30 for 2", "café at 10:30 for 2"),
        ("<s> my <UNK> [noise] list</s>", "my <unk> [noise] list"),
        ("I’d say i  'd not, do n't 'cause", "i'd say i'd not don't cause"),
        (" … ", ""),
    ],
)
def test_typed_text_becomes_recognised_words(typed, heard):
    assert sentence_words(typed) == heard.split()
