"""Log-mel filter bank features, stored as Lhotse cuts."""

import io
import json
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from lhotse import CutSet, Fbank, FbankConfig, Features, MonoCut, Recording, SupervisionSegment
from lhotse.utils import compute_num_frames

from plm.acoustic.options import CUTS, FeatureOptions
from plm.acoustic.utterances import Span, by_span, read_span, segment_cuts
from plm.audio.volume import audible
from plm.errors import InputError
from plm.files.atomic import atomic_folder, atomic_write, link_or_copy
from plm.tasks.digests import digest_of

log = logging.getLogger(__name__)

FRAME_SECONDS = 0.01

_PIECE_FRAMES = 6000  # of a long utterance at a time, since spectra are many times the size of the audio


def compute_features(
    recordings: Iterable[Recording],
    supervisions: Iterable[SupervisionSegment],
    out_dir: str | Path,
    options: FeatureOptions,
    jobs: int = 1,
    identify: Callable[[Recording], str] | None = None,
    reuse: bool = False,
) -> Path:
    """Fill `out_dir` with one cut per supervision and speed, and return the path of their manifest.

    `identify` gives a digest of a recording's sound. Files are named by it, so with `reuse`, those that the
    folder has already are not computed again.
    """
    folder, cuts = Path(out_dir).resolve(), []
    recordings = [*recordings]
    sounds = {one.id: identify(one) if identify else one.id for one in recordings}

    def work(span: Span) -> list[tuple[MonoCut, str, np.ndarray | None]]:
        recording, segments = span
        planned = {
            cut.id: (cut, _file_name(sounds[recording.id], one, speed, options), one)
            for one in segments
            for speed, cut in segment_cuts(recording, one, options.speeds).items()
        }
        missing = {
            one.id: one for _, name, one in planned.values() if not (reuse and (folder / name).is_file())
        }
        made = (
            {cut.id: features for cut, features in _compute((recording, [*missing.values()]), options)}
            if missing
            else {}
        )
        return [(cut, name, made.get(key)) for key, (cut, name, _) in planned.items()]

    with atomic_folder(out_dir, marker=CUTS) as aside:
        computed = 0
        for cut, name, features in by_span(work, recordings, supervisions, jobs, "features"):
            (aside / name).parent.mkdir(exist_ok=True)
            is_first = not (aside / name).exists()  # one stretch may have several ids
            if is_first and features is None:
                link_or_copy(folder / name, aside / name)
            elif is_first and features is not None:
                np.save(data := io.BytesIO(), features)  # given a file, NumPy can miss a full disk
                (aside / name).write_bytes(data.getbuffer())
                computed += 1
            cut.features = Features(
                type=Fbank.name,
                num_frames=compute_num_frames(cut.duration, FRAME_SECONDS, options.sample_rate),
                num_features=options.mel_bins,
                frame_shift=FRAME_SECONDS,
                sampling_rate=options.sample_rate,
                start=cut.start,
                duration=cut.duration,
                storage_type="numpy_files",
                storage_path=str(folder),
                storage_key=name,
                recording_id=cut.recording_id,
                channels=cut.channel,
            )
            cuts.append(cut)
        with atomic_write(aside / CUTS) as file:  # Lhotse's writer adds the time, so equal cuts would differ
            file.writelines(json.dumps(cut.to_dict()) + "\n" for cut in cuts)  # ASCII, for any locale
    minutes = sum(cut.duration for cut in cuts) / 60
    log.info("features: %d cuts, %.1f minutes; %d were computed", len(cuts), minutes, computed)
    return Path(out_dir) / CUTS


def _file_name(sound: str, segment: SupervisionSegment, speed: float, options: FeatureOptions) -> str:
    described = segment.start, segment.duration, segment.channel, speed, options.sample_rate, options.mel_bins
    digest = digest_of([sound, *described])
    return f"{digest[:2]}/{digest[:32]}.npy"


def read_cuts(path: str | Path) -> tuple[list[MonoCut], FeatureOptions]:
    """The cuts that `compute_features` wrote, and the settings of their features."""
    cuts = list(CutSet.from_file(path) or ())
    kinds: set[tuple[Any, ...]] = {
        (f.type, f.frame_shift, f.sampling_rate, f.num_features) if f else (None,) * 4
        for f in (getattr(cut, "features", None) for cut in cuts)
    }
    if len(kinds) == 1:
        kind, shift, sample_rate, mel_bins = kinds.pop()
        if (kind, shift) == (Fbank.name, FRAME_SECONDS):
            return cuts, FeatureOptions(sample_rate, mel_bins)
    raise InputError(f"{path}: expected cuts that all have the same 10 ms fbank features; compute them again")


def extract(
    recordings: Iterable[Recording],
    supervisions: Iterable[SupervisionSegment],
    options: FeatureOptions,
    jobs: int = 1,
) -> Iterator[tuple[MonoCut, np.ndarray]]:
    """Yield a cut and its float16 (frames, bins) features for each supervision and speed."""
    return by_span(partial(_compute, options=options), recordings, supervisions, jobs, "features")


def _compute(span: Span, options: FeatureOptions) -> list[tuple[MonoCut, np.ndarray]]:
    return [
        (cut, fbank(audible(samples), options, cut.duration)) for cut, samples in read_span(span, options)
    ]


@cache
def _extractor(sample_rate: int, mel_bins: int) -> Fbank:
    return Fbank(FbankConfig(sampling_rate=sample_rate, num_mel_bins=mel_bins))


def fbank(samples: np.ndarray, options: FeatureOptions, seconds: float | None = None) -> np.ndarray:
    """Float16 (frames, bins), with as many frames as Lhotse expects from the duration."""
    seconds = len(samples) / options.sample_rate if seconds is None else seconds
    frames = compute_num_frames(seconds, FRAME_SECONDS, options.sample_rate)
    extractor = _extractor(options.sample_rate, options.mel_bins)
    hop, margin = round(options.sample_rate * FRAME_SECONDS), 2  # a window reaches under 2 frames each way
    samples = np.pad(samples, (0, max(0, max(frames, 2 * margin) * hop - hop // 2 - len(samples))))
    features = np.empty((frames, options.mel_bins), np.float16)
    for first in range(0, frames, _PIECE_FRAMES):
        last, before = min(first + _PIECE_FRAMES, frames), min(first, margin)
        piece = extractor.extract(
            samples[(first - before) * hop : (last + margin) * hop], options.sample_rate
        )
        features[first:last] = piece[before : before + last - first]
    return features
