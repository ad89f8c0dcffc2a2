import pytest

from plm.errors import InputError
from plm.studies.snips.sources import corpus_file
from plm.studies.snips.text import (
    SPLITS,
    SnipsTextOptions,
    SnipsTexts,
    prepare_snips_text,
    read_split,
    spoken_words,
)
from plm.text.transcripts import read_transcripts


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("i d like what s on at 6 a m", "i'd like what's on at six a m"),
        ("add 50 Clásicos & top-21 追", "add fifty clasicos and top twenty one"),
        ("on may 3rd 1984 at 06:42", "on may third nineteen eighty four at six forty two"),
    ],
)
def test_references_are_what_is_said(text, said):
    assert " ".join(spoken_words(text)) == said


def test_the_plain_text_shares_no_sentence_with_any_speech(tmp_path):
    rows = [f"{label} {number},{label}" for label in ("play", "book") for number in range(40)]
    tables = {"train": rows + rows[:10], "valid": rows[:6], "test": rows[40:46]}
    for split, lines in tables.items():
        (tmp_path / split).write_text("id,text,label\n" + "".join(f"{i},{x}\n" for i, x in enumerate(lines)))
    text = SnipsTexts(tmp_path / "out")
    prepare_snips_text({split: tmp_path / split for split in SPLITS}, text, SnipsTextOptions(shard=16))
    spoken = {split: read_transcripts(text.transcripts(split)) for split in SPLITS}
    said = {split: {" ".join(words) for words in spoken[split].values()} for split in SPLITS}
    every = {" ".join(spoken_words(row.split(",")[0])) for row in rows}
    assert set(text.plain.read_text().splitlines()) == every.difference(*said.values())
    assert sorted(sentence[:4] for sentence in said["train"]) == ["book"] * 20 + ["play"] * 20
    assert [key for shard in text.shards("train") for key in read_transcripts(shard)] == list(spoken["train"])
    labels = {key: words[:1] for split in SPLITS for key, words in spoken[split].items()}
    assert read_transcripts(text.labels) == labels


@pytest.mark.parametrize("row", ["1,play,", "1,追,play", "0,play,play"])
def test_a_bad_row_is_named(tmp_path, row):
    (tmp_path / "a.csv").write_text(f"id,text,label\n0,book it,book\n{row}\n")
    with pytest.raises(InputError, match=r"a\.csv:3: id"):
        read_split(tmp_path / "a.csv", "train")


@pytest.mark.parametrize("folder", ["asr_1best", "snips_tts_asr", "data/snips_tts_asr"])
def test_the_corpus_is_found_in_each_layout(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "test.csv").touch()
    assert corpus_file(tmp_path, "asr_1best/test") == tmp_path / folder / "test.csv"
    with pytest.raises(InputError, match="--corpus-dir"):
        corpus_file(tmp_path, "text/test")
