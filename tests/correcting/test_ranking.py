import csv
import io
import random
from collections import Counter
from pathlib import Path

import pytest

from plm.annotations.document import Document, Segment
from plm.annotations.files import write_document
from plm.correcting.ranking import by_worth, rank_drafts
from plm.lattice.word import Word
from plm.text.normalise import Normaliser


def draft(begin, end, **confidences):
    step = (end - begin) / len(confidences)
    words = [
        Word(w, begin + n * step, begin + (n + 1) * step, c) for n, (w, c) in enumerate(confidences.items())
    ]
    return Segment(begin, end, " ".join(confidences), tuple(words), checked=False)


STORY = [
    draft(0, 2, kama=0.2, sita=0.9),  # kama is checked three times: (0.8 / 4 + 0.1) / 2
    draft(2, 4, tumi=0.2),  # 0.8 / 2
    draft(4, 8, tumi=0.2),  # 0.8 / 2 / 4, after the one above
    Segment(8, 9, "Kama, kama kama!", checked=True),
]


def rows(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid", "json"])
def test_worth_is_as_worked_by_hand_in_every_format(plm, tmp_path, suffix):
    write_document(Document(STORY, 9), path := tmp_path / f"story.{suffix}")
    status, out, _ = plm("next", tmp_path, path)
    assert status == 0
    assert [(one["file"], one["begin"], one["text"], one["worth"], one["minutes"]) for one in rows(out)] == [
        (str(path), "2.0", "tumi", "0.4", "0.03"),
        (str(path), "0.0", "kama sita", "0.15", "0.07"),
        (str(path), "4.0", "tumi", "0.1", "0.13"),
    ]
    assert len(rows(plm("next", path, "--minutes", "0.1")[1])) == 2


def test_the_order_is_that_of_working_out_every_worth_at_every_step():
    rng = random.Random(0)
    drafts = [
        draft(0, rng.uniform(1, 5), **{w: rng.random() for w in rng.sample("abcdefgh", 3)}) for _ in range(40)
    ]
    seen, left, expected = Counter(a=3), set(range(40)), []

    def worth(number):
        return (
            sum((1 - one.confidence) / (1 + seen[one.word]) for one in drafts[number].words)
            / drafts[number].end
        )

    while left:
        expected.append(best := max(left, key=worth))
        left.remove(best)
        seen.update(drafts[best].text.split())
    assert [number for number, _ in by_worth(drafts, {"a": 3}, Normaliser("und"))] == expected


def test_a_draft_is_left_out_where_its_speaker_has_been_transcribed(tmp_path):
    segments = [
        Segment(0, 2, "kama", tier="plm", checked=False),
        Segment(3, 5, "sita", tier="plm", checked=False),
        Segment(0, 2, "kamo", tier="tx"),
    ]
    write_document(Document(segments, 5), tmp_path / "story.eaf")
    assert [one.place.text for one in rank_drafts([tmp_path])] == ["sita"]


def test_a_project_brings_its_folders_and_cells_stay_text(plm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in ("corpus", "=1+1 kama"), ("new", "sita tumi misu"):
        write_document(Document([Segment(0, 2, text, checked=False)], 2), Path("p", name, "a.eaf"))
    Path("p/new/notes.json").write_text("[1]", encoding="utf-8")
    settings = 'corpus_dir = "corpus"\nuntranscribed = ["new"]\n[language]\nlang = "swa"\n'
    Path("p/settings.toml").write_text(settings, encoding="utf-8")
    status, _, err = plm("next", "p", "--out", "next.tsv")
    assert status == 0 and "notes.json" in err
    listed = rows(Path("next.tsv").read_text(encoding="utf-8"))
    assert sorted(one["text"] for one in listed) == ["'=1+1 kama", "sita tumi misu"]


def test_bad_sources_get_one_clear_line(plm, tmp_path):
    write_document(Document(STORY[3:], 9), tmp_path / "done.eaf")
    (tmp_path / "notes.txt").touch()
    for name, cause in ("done.eaf", "no unchecked"), ("notes.txt", "is no ELAN"), ("gone", "no such file"):
        status, _, err = plm("next", tmp_path / name)
        assert status == 1 and name in err.splitlines()[-1] and cause in err
