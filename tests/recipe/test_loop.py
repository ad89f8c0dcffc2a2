"""Three rounds of drafting, correcting and training again, on Mboshi speech.

pympi and praatio stand in for ELAN and Praat, and the corrections come from the corpus's own transcripts.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pympi
import pytest
import soundfile
from lhotse import load_manifest
from praatio import textgrid

RATE = 16000
SPLITS = "train", "dev", "test"
SETTINGS = """
corpus_dir = "recordings"

[language]
lang = "mdw"

[lm]
units = 64
effort = 0.3

[acoustic]
preset = "demo"
width = 64
hours = 1.5

[report]
audio = false
"""


class Said(NamedTuple):
    recording: str
    begin: float
    end: float
    written: str  # as the linguists wrote it
    words: str  # as the corpus normalises it


def table(path):
    return dict(line.split(maxsplit=1) for line in path.read_text(encoding="utf-8").splitlines())


def record(corpus, folder, sizes):
    """Join different sentences into recordings, with a second of quiet between two."""
    segments, words, written = (table(corpus / "train" / name) for name in ("segments", "text", "text.raw"))
    keys = iter({text: key for key, text in words.items() if written[key].lower() == text}.values())
    samples = cache(lambda name: soundfile.read(corpus / "audio" / f"{name}.opus")[0])
    said = {}
    for name, size in sizes.items():
        pieces, said[name] = [np.zeros(RATE)], []
        for key in [next(keys) for _ in range(size)]:
            source, begin, end = segments[key].split()
            speech = samples(source)[round(float(begin) * RATE) : round(float(end) * RATE)]
            start = sum(map(len, pieces)) / RATE
            said[name].append(Said(name, start, start + len(speech) / RATE, written[key], words[key]))
            pieces += [speech, np.zeros(RATE)]
        soundfile.write(folder / f"{name}.wav", np.concatenate(pieces), RATE)
    return said


def segment_in_elan(path, said, with_text):
    eaf = pympi.Eaf()
    eaf.add_linked_file(str(path.with_suffix(".wav")), relpath=f"./{path.stem}.wav")
    eaf.add_tier("tx")
    for one in said:
        eaf.add_annotation("tx", round(1000 * one.begin), round(1000 * one.end), one.written * with_text)
    eaf.to_file(str(path))


def heard(said, begin, end):
    """The sentence that she hears in this stretch, if it is most of one and no part of another."""
    found = [one for one in said if one.begin < end and begin < one.end]
    return found[0] if len(found) == 1 and end - begin > (found[0].end - found[0].begin) / 2 else None


def correct_in_elan(path, tier, said, chosen):
    """Return the sentences that she typed in place of drafts."""
    eaf, typed = pympi.Eaf(str(path)), set()
    annotations = eaf.tiers[tier][0]
    for key, (first, last, draft, svg) in annotations.items():
        one = heard(said, eaf.timeslots[first] / 1000, eaf.timeslots[last] / 1000)
        if one in chosen and one.written != draft:
            annotations[key] = first, last, one.written, svg
            typed.add(one)
    path.unlink()  # or pympi keeps a copy beside it
    eaf.to_file(str(path))
    return typed


def correct_in_praat(path, tier, said, chosen):
    grid, typed = textgrid.openTextgrid(str(path), includeEmptyIntervals=False), set()
    entries = []
    for begin, end, draft in grid.getTier(tier).entries:
        one = heard(said, begin, end)
        is_typed = one in chosen and one.written != draft
        entries.append((begin, end, one.written if is_typed else draft))
        typed |= {one} if is_typed else set()
    grid.replaceTier(tier, grid.getTier(tier).new(entries=entries))
    grid.save(str(path), format="long_textgrid", includeBlankSpaces=True)
    return typed


def drafts_left(path, tier, said):
    """The texts on the tier that nobody said."""
    if path.suffix == ".eaf":
        texts = [one[2] for one in pympi.Eaf(str(path)).get_annotation_data_for_tier(tier)]
    else:
        texts = [one.label for one in textgrid.openTextgrid(str(path), False).getTier(tier).entries]
    return {text.lower() for text in texts if text} - {one.words for one in said}


@pytest.fixture
def run(plm):
    def run(*args):
        status, out, err = plm(*args)
        assert status == 0, err
        return out + err

    return run


def test_no_guess_reaches_a_reference_in_three_rounds(shared, tmp_path, run):
    folder, later, exp = tmp_path / "recordings", tmp_path / "later", tmp_path / "exp"
    folder.mkdir()
    later.mkdir()
    (tmp_path / "settings.toml").write_text(SETTINGS, encoding="utf-8")
    said = record(shared / "data/speech/mboshi", later, {"start": 80, "first": 20, "second": 20, "third": 20})

    def bring(name):
        return (later / f"{name}.wav").rename(folder / f"{name}.wav")

    def train(typed):
        """Train, check that the corpus is exactly what she typed, and return its test part."""
        run("train", tmp_path, "--nj", 1)
        used = {}
        for split in SPLITS:
            references = table(exp / "data" / split / "text")
            used[split] = set()
            for one in load_manifest(exp / "data" / split / "supervisions.jsonl.gz"):
                truth = heard(said[one.recording_id], one.start, one.end)
                assert references[one.id] == truth.words
                used[split].add(truth)
        assert set().union(*used.values()) == typed
        sentences = (exp / "text/transcripts.txt").read_text(encoding="utf-8").splitlines()
        assert set(sentences) == {one.words for one in used["train"]}
        return used["test"]

    segment_in_elan(bring("start").with_suffix(".eaf"), said["start"], with_text=True)
    typed = set(said["start"])
    test_part, model = train(typed), ("--model", exp / "model")

    # She corrects half of a draft in ELAN.
    run("transcribe", bring("first"), *model, "--format", "eaf", "--out", folder)
    typed |= (new := correct_in_elan(folder / "first.eaf", "plm", said["first"], said["first"][::2]))
    assert len(new) >= 5 and len(drafts_left(folder / "first.eaf", "plm", said["first"])) >= 5
    assert train(typed) == test_part

    # She has her own segments filled, and corrects half of those.
    segment_in_elan(bring("second").with_suffix(".eaf"), said["second"], with_text=False)
    run("transcribe", "--fill", folder / "second.eaf", "--tier", "tx", *model)
    typed |= (new := correct_in_elan(folder / "second.eaf", "tx", said["second"], said["second"][::2]))
    assert len(new) >= 5 and len(drafts_left(folder / "second.eaf", "tx", said["second"])) >= 5
    assert train(typed) == test_part

    # She works in Praat, and goes back to her first draft too.
    run("transcribe", bring("third"), *model, "--format", "textgrid", "--out", folder)
    typed |= (new := correct_in_praat(folder / "third.TextGrid", "plm", said["third"], said["third"][::2]))
    assert len(new) >= 5 and len(drafts_left(folder / "third.TextGrid", "plm", said["third"])) >= 5
    typed |= correct_in_elan(folder / "first.eaf", "plm", said["first"], said["first"][1:10:2])
    assert train(typed) == test_part
