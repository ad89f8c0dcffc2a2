"""In every layout, however it is spoilt, what went in is what was used plus what was counted."""

import json
import random
from typing import NamedTuple
from xml.sax.saxutils import escape

import pytest

from plm.corpora.corpus import ReadOptions
from plm.corpora.prepare import CorpusOptions, find_one, split_corpus
from plm.corpora.speech import read_corpus
from plm.text.normalise import Normaliser
from tests.corpora.test_importers import child, silence, timed

SPOILT = ["{} xxx", "%ignore%", "[noise]", "", "{} [the old chief]"]


class Clip(NamedTuple):
    name: str
    texts: list[str]  # one for each time that it is listed
    audio: str  # whole, broken or missing

    @property
    def is_sound(self):
        return self.audio == "whole" and set(self.texts) == {f"neno {self.name}"}


def clips(rng, *, repeats):
    found = [Clip("aa", ["neno aa"], "whole")]
    for name in (2 * letter for letter in "bcdefgijk"):
        good = f"neno {name}"
        text = rng.choice([good] * 5 + SPOILT).format(good)
        texts = rng.choice([[text]] * 5 + [[], *([[text, text], [text, "nyingine"]] if repeats else [])])
        found.append(Clip(name, texts, rng.choice(["whole"] * 5 + ["broken", "missing"])))
    return found


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def record(path, clip):
    if clip.audio == "whole":
        silence(path, 1)
    elif clip.audio == "broken":
        write(path, "no sound")


def rows(all_clips):
    return [(clip.name, text) for clip in all_clips for text in clip.texts]


def unlisted(all_clips):
    return sum(not clip.texts and clip.audio != "missing" for clip in all_clips)


# Each writes a layout, and returns how many entries it holds: rows or annotations, and whatever has none.


def kaldi(folder, all_clips):
    for clip in all_clips:
        record(folder / f"{clip.name}.wav", clip)
    write(folder / "wav.scp", *(f"r{clip.name} {clip.name}.wav" for clip in all_clips))
    write(folder / "segments", *(f"{name} r{name} 0 1" for name, _ in rows(all_clips)), "late raa 5 6")
    write(folder / "text", *(f"{name} {text}" for name, text in rows(all_clips)), "late a", "lost a")
    write(folder / "utt2spk", "aa ana", "nobody ali")
    return len(all_clips) + 3


def _lhotse(folder, clip):
    record(folder / f"{clip.name}.wav", clip)
    recording = {
        "id": clip.name,
        "sources": [{"type": "file", "channels": [0], "source": f"{clip.name}.wav"}],
    }
    times = {"id": clip.name, "recording_id": clip.name, "start": 0, "duration": 1}
    return recording, [times | {"text": text} for text in clip.texts]


def lhotse(folder, all_clips):
    records = [_lhotse(folder, clip) for clip in all_clips]
    write(folder / "recordings.jsonl", *(json.dumps(recording) for recording, _ in records))
    write(folder / "supervisions.jsonl", *(json.dumps(one) for _, said in records for one in said))
    write(folder / "supervisions_old.jsonl", "")
    return len(all_clips) + 1


def cuts(folder, all_clips):
    records = [_lhotse(folder, clip) for clip in all_clips]
    listed = [
        {"id": recording["id"], "start": 0, "duration": 1, "recording": recording, "supervisions": said}
        for recording, said in records
    ]
    write(folder / "cuts.jsonl", *map(json.dumps, [*listed, listed[0], {"id": "mixed"}]))
    return len(all_clips) + 2


def common_voice(folder, all_clips):
    for clip in all_clips:
        record(folder / f"clips/{clip.name}.wav", clip)
    listed = (f"{name}.wav\t{text}" for name, text in rows(all_clips))
    write(folder / "validated.tsv", "path\tsentence", *listed, "\tno clip")
    return len(rows(all_clips)) + unlisted(all_clips) + 1


def spontaneous(folder, all_clips):
    for clip in [*all_clips, Clip("told", [], "whole")]:
        record(folder / f"audios/{clip.name}.wav", clip)
    listed = (f"{name}.wav\tswali\t{text}" for name, text in [*rows(all_clips), ("told", "siri")])
    write(folder / "ss-corpus-sw.tsv", "audio_file\tprompt\ttranscription", *listed)
    write(folder / "ss-reported-audios-sw.tsv", "audio_file\treason", "told.wav\tother")
    return len(rows(all_clips)) + unlisted(all_clips) + 1


def babel(folder, all_clips):
    for number, clip in enumerate(all_clips):
        name = f"BABEL_OP2_202_{number}_20140101_101010_inLine"
        record(folder / f"audio/{name}.wav", clip)
        for text in clip.texts:
            write(folder / f"transcription/{name}.txt", "[0.0]", text or "<no-speech>", "[1.0]", "mwisho")
    return 2 * len(rows(all_clips)) + unlisted(all_clips)


def beside(folder, all_clips):
    for clip in all_clips:
        record(folder / f"day/{clip.name}.wav", clip)
        for text in clip.texts:
            write(folder / f"day/{clip.name}.{'TXT' if clip.name == 'aa' else 'txt'}", text)
    silence(folder / "day/aa.flac", 1)
    return len(rows(all_clips)) + unlisted(all_clips) + 1


def listed(folder, all_clips):
    for clip in all_clips:
        record(folder / f"{clip.name}.wav", clip)
    write(folder / "list", "; title", *(f"{name}: {text}" for name, text in rows(all_clips)))
    return len(rows(all_clips)) + unlisted(all_clips) + 1


def eaf(text, link=""):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{i}" TIME_VALUE="{i * 1000}"/>' for i in range(2))
    media = f'<MEDIA_DESCRIPTOR MEDIA_URL="{link}" MIME_TYPE="audio/x-wav"/>' if link else ""
    return (
        f'<ANNOTATION_DOCUMENT VERSION="3.0"><HEADER>{media}</HEADER><TIME_ORDER>{slots}</TIME_ORDER>'
        f'<TIER TIER_ID="tx">{timed("a1", 0, 1, escape(text))}</TIER><TIER TIER_ID="notes"/>'
        f'<TIER TIER_ID="ft" PARENT_REF="tx">{child("a2", "a1", "word")}{child("a3", "gone", "lost")}</TIER>'
        "</ANNOTATION_DOCUMENT>"
    )


def textgrid(text):
    tiers = ['"IntervalTier" "tx" 0 1 1', f'0 1 "{text}"', '"TextTier" "tones" 0 1 1 0.5 "H"']
    return " ".join(['"ooTextFile" "TextGrid" 0 1 <exists> 2', *tiers])


def _annotated(folder, all_clips, suffix, content, entries):
    for clip in all_clips:
        record(folder / f"{clip.name}.wav", clip)
        for text in clip.texts:
            write(folder / f"{clip.name}{suffix}", content(text))
    textless = [clip for clip in all_clips if clip.texts == [""]]  # each is counted as a file too
    return entries * len(rows(all_clips)) + unlisted(all_clips) + len(textless)


def elan(folder, all_clips):
    return _annotated(folder, all_clips, ".eaf", eaf, 4)


def praat(folder, all_clips):
    return _annotated(folder, all_clips, ".TextGrid", textgrid, 2)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "layout", [kaldi, lhotse, cuts, common_voice, spontaneous, babel, beside, listed, elan, praat]
)
def test_all_is_used_or_counted(tmp_path, layout, seed):
    all_clips = clips(random.Random(seed), repeats=layout in (common_voice, spontaneous, listed))
    entries = layout(tmp_path, all_clips) + 2
    write(tmp_path / "notes/consent.pdf", "")
    (tmp_path / "more").symlink_to(tmp_path / "notes")
    options = ReadOptions(transcripts=tmp_path / "list" if layout is listed else None, tiers=("tx",))
    corpus = read_corpus(tmp_path, options)
    counted = [*corpus.dropped.left_out.values(), *corpus.passed_over.left_out.values()]
    assert len(corpus.supervisions) + sum(one.times for items in counted for one in items) == entries
    assert all(str(one) for items in counted for one in items)
    kept = sorted(one["text"] for one in corpus.supervisions.values())
    assert kept == [clip.texts[0] for clip in all_clips if clip.is_sound]


def test_the_command_prints_the_account(plm, tmp_path):
    clip = Clip("aa", ["neno [noise] aa"], "whole")
    elan(tmp_path / "in", [clip, Clip("bb", ["neno xxx"], "whole")])
    out = plm("import", tmp_path / "in", "--tier", "tx", "--lang", "swa", "--out", tmp_path / "out")[1]
    assert out.splitlines()[1:] == [
        "dropped 1: some of the speech is unintelligible or not written out (bb-00001: neno xxx)",
        "passed over 2: empty tiers (aa.eaf: notes, bb.eaf: notes)",
        "passed over 4: annotations on other tiers (aa.eaf: ft, bb.eaf: ft)",
        "passed over 1: comments, time marks and event tags ([noise])",
    ]


def test_spontaneous_speech_keeps_its_splits_and_speakers(tmp_path):
    table = [("ana", "train", "moja"), ("ali", "dev", "mbili"), ("eva", "test", "tatu")]
    table += [("ali", "", "nne"), ("ida", "", "tano"), ("ida", "", "")]
    release = tmp_path / "sps-corpus-3.0-sw"
    for number in range(len(table)):
        silence(release / f"audios/{number}.mp3", 0.2)
    lines = (f"{who}\t{n}.mp3\tswali\t{said}\t{split}" for n, (who, split, said) in enumerate(table))
    write(release / "ss-corpus-sw.tsv", "client_id\taudio_file\tprompt\ttranscription\tsplit", *lines)
    splits = split_corpus(tmp_path, CorpusOptions(), Normaliser("swa"))
    assert {name: [(r["speaker"], r["text"]) for r in split] for name, (_, split) in splits.items()} == {
        "train": [("ana", "moja"), ("ida", "tano")],
        "dev": [("ali", "mbili")],
        "test": [("eva", "tatu")],
    }


def test_a_pattern_does_not_reach_into_an_alignment_unless_it_names_it(tmp_path):
    for name in ("texts/a.eaf", "aligned/times/a.eaf", "aligned/dropped.tsv"):
        write(tmp_path / "deep" / name, "")
    assert find_one(tmp_path, "*.eaf") == tmp_path / "deep/texts/a.eaf"
    assert find_one(tmp_path, "aligned") == tmp_path / "deep/aligned"
