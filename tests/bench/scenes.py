"""Conversations with known speakers, joined from the utterances of an imported corpus."""

import zlib
from collections import defaultdict

import numpy as np
from lhotse import load_manifest

from plm.acoustic.utterances import utterance_audio
from plm.annotations.document import Segment
from plm.lattice.word import Word

RATE = 16000


def scenes_of(folders):
    """Group the splits' utterances by what comes before the first dash of their ids, as in Fish Fillets."""
    recordings, scenes = {}, defaultdict(list)
    for folder in folders:
        recordings |= {one.id: one for one in load_manifest(folder / "recordings.jsonl.gz")}
        for one in load_manifest(folder / "supervisions.jsonl.gz"):
            if one.speaker not in (None, "both"):
                scenes[one.id.partition("-")[0]].append(one)
    return recordings, scenes


def loud_frames(samples):
    """Find the 20 ms frames that are within 35 dB of the loudest."""
    power = np.square(samples[: len(samples) // 320 * 320]).reshape(-1, 320).mean(1)
    return np.flatnonzero(power >= power.max() * 10**-3.5)


def trimmed(samples):
    loud = loud_frames(samples)
    return samples[320 * loud[0] : 320 * (loud[-1] + 1)]


def spread(texts, samples, begin):
    """Share the sounding time among words by their lengths. A pause takes the boundary that is nearest."""
    loud = loud_frames(samples)
    edges = np.cumsum([0, *map(len, texts)]) * len(loud) // len("".join(texts))
    for pause in np.flatnonzero(np.diff(loud) > 5) + 1:
        if 0 < (nearest := np.abs(edges - pause).argmin()) < len(texts):
            edges[nearest] = pause
    return tuple(
        Word(
            text, round(begin + loud[first] / 50, 3), round(begin + (loud[max(first, last - 1)] + 1) / 50, 3)
        )
        for text, first, last in zip(texts, edges[:-1], edges[1:], strict=True)
    )


def joined(name, recordings, lines):
    """Return the samples and the turns of the lines in a random order.

    Gaps last 0.1 to 0.6 s, and at a fifth of the changes of speaker the lines overlap by 0.2 to 0.6 s.
    """
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    clips = dict(
        utterance_audio([recordings[key] for key in {one.recording_id for one in lines}], lines, RATE)
    )
    turns, placed, reached = [], [], 0.0
    for line in map(lines.__getitem__, rng.permutation(len(lines))):
        clip, begin = trimmed(clips[line.id]), reached + rng.uniform(0.1, 0.6)
        if turns and turns[-1].speaker != line.speaker and rng.random() < 0.2:
            begin = reached - min(
                rng.uniform(0.2, 0.6), (reached - turns[-1].begin) / 2, len(clip) / RATE / 2
            )
        reached = begin + len(clip) / RATE
        words = spread(line.text.split(), clip, begin)
        turns.append(Segment(words[0].begin, words[-1].end, line.text, words, line.speaker))
        placed.append((round(begin * RATE), clip))
    samples = np.zeros(round((reached + 0.5) * RATE), np.float32)
    for first, clip in placed:
        samples[first : first + len(clip)] += clip
    return samples, turns
