"""Log-mel filter bank features, stored as Lhotse cuts."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lhotse import CutSet, Fbank, FbankConfig, Features, MonoCut, Recording, SupervisionSegment
from lhotse.audio.utils import AudioLoadingError, DurationMismatchError
from lhotse.utils import compute_num_frames, fastcopy
from torchaudio.functional import resample

from plm.acoustic.options import FeatureOptions
from plm.corpora.audio import read_audio
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.training.loop import PROGRESS_SECONDS

log = logging.getLogger(__name__)

CUTS = "cuts.jsonl.gz"
FRAME_SECONDS = 0.01

_SPAN_SECONDS = 600  # neighbouring utterances are decoded together, up to this much audio
_PIECE_FRAMES = 6000  # of a long utterance at a time, since spectra are many times the size of the audio

_Span = tuple[Recording, list[SupervisionSegment]]


def compute_features(
    recordings: Iterable[Recording],
    supervisions: Iterable[SupervisionSegment],
    out_dir: str | Path,
    options: FeatureOptions,
    jobs: int = 1,
) -> Path:
    """Fill `out_dir` with one cut per supervision and speed, and return the path of their manifest."""
    folder = Path(out_dir).resolve()
    cuts = []
    with atomic_folder(out_dir, marker=CUTS) as aside:
        for number, (cut, features) in enumerate(extract(recordings, supervisions, options, jobs)):
            key = f"{number // 1000}/{number}.npy"  # not the id, which need not be a safe file name
            (aside / key).parent.mkdir(exist_ok=True)
            np.save(aside / key, features)
            cut.features = Features(
                type=Fbank.name,
                num_frames=len(features),
                num_features=options.mel_bins,
                frame_shift=FRAME_SECONDS,
                sampling_rate=options.sample_rate,
                start=cut.start,
                duration=cut.duration,
                storage_type="numpy_files",
                storage_path=str(folder),
                storage_key=key,
                recording_id=cut.recording_id,
                channels=cut.channel,
            )
            cuts.append(cut)
        CutSet.from_cuts(cuts).to_file(aside / CUTS)
    log.info("features: %d cuts, %.1f minutes", len(cuts), sum(cut.duration for cut in cuts) / 60)
    return Path(out_dir) / CUTS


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
    fbank = Fbank(FbankConfig(sampling_rate=options.sample_rate, num_mel_bins=options.mel_bins))
    spans = list(_spans(recordings, supervisions))
    step, last_line = 8 * jobs, time.monotonic()  # a few spans at a time, so that results do not pile up
    with ThreadPoolExecutor(jobs) as pool:  # decoding and transforms release the interpreter's lock
        for first in range(0, len(spans), step):
            for done in pool.map(lambda span: _extract(span, fbank, options), spans[first : first + step]):
                yield from done
            if time.monotonic() - last_line > PROGRESS_SECONDS:
                log.info("features: %.0f%%", 100 * min(1, (first + step) / len(spans)))
                last_line = time.monotonic()


def _spans(recordings: Iterable[Recording], supervisions: Iterable[SupervisionSegment]) -> Iterator[_Span]:
    by_id = {recording.id: recording for recording in recordings}
    by_recording, seen = defaultdict(list), set()
    for segment in supervisions:
        if segment.id in seen:
            raise InputError(f"utterance id {segment.id!r} appears twice; give each its own")
        seen.add(segment.id)
        if (recording := by_id.get(segment.recording_id)) is None:
            raise InputError(
                f"utterance {segment.id!r}: its recording {segment.recording_id!r} is not listed"
            )
        if not 0 <= segment.start < min(segment.end, recording.duration):
            raise InputError(
                f"utterance {segment.id!r}: {segment.start} to {segment.end} s is no stretch of recording "
                f"{recording.id!r}, which lasts {recording.duration:.2f} s; correct its times"
            )
        by_recording[recording.id].append(segment.trim(recording.duration))
    for key, segments in by_recording.items():
        span: list[SupervisionSegment] = []
        for segment in sorted(segments, key=lambda segment: segment.start):
            if span and segment.end - span[0].start > _SPAN_SECONDS:
                yield by_id[key], span
                span = []
            span.append(segment)
        yield by_id[key], span


def _extract(span: _Span, fbank: Fbank, options: FeatureOptions) -> list[tuple[MonoCut, np.ndarray]]:
    recording, segments = span
    start, rate = segments[0].start, recording.sampling_rate
    audio = _load(recording, start, max(segment.end for segment in segments))
    done = []
    for segment in segments:
        channels = segment.channel if isinstance(segment.channel, list) else [segment.channel]
        if not channels or set(channels) - set(recording.channel_ids):
            raise InputError(f"utterance {segment.id!r}: {recording.id!r} has no channel {segment.channel}")
        rows = [recording.channel_ids.index(channel) for channel in channels]
        first, last = round((segment.start - start) * rate), round((segment.end - start) * rate)
        samples = torch.from_numpy(audio[rows, first:last].mean(axis=0, dtype=np.float32))
        inside = fastcopy(segment, start=0.0, channel=channels[0], alignment=None)
        plain = MonoCut(
            segment.id, segment.start, segment.duration, channels[0], [inside], recording=recording
        )
        for speed in dict.fromkeys(options.speeds):
            cut = plain if speed == 1 else plain.perturb_speed(speed)
            ratio = Fraction(options.sample_rate / (rate * speed)).limit_denominator(1000)
            frames = compute_num_frames(cut.duration, FRAME_SECONDS, options.sample_rate)
            played = resample(samples, ratio.denominator, ratio.numerator) if frames else samples
            done.append((cut, _fbank(played.numpy(), frames, fbank, options)))
    return done


def _load(recording: Recording, start: float, end: float) -> np.ndarray:
    source = recording.sources[0].source if recording.sources[0].type == "file" else recording.id
    try:
        if {one.type for one in recording.sources} == {"file"} and not recording.transforms:
            rows: dict[int, np.ndarray] = {}  # Lhotse would hand some names to a shell
            for one in recording.sources:
                samples = read_audio(Path(one.source), start, end, recording.sampling_rate)
                rows |= dict(zip(one.channels, samples, strict=False))
            audio = np.stack([rows[channel] for channel in recording.channel_ids])
        else:
            audio = recording.load_audio(offset=start, duration=end - start)
    except (
        AudioLoadingError,
        DurationMismatchError,
        RuntimeError,
        ValueError,
        LookupError,
        AssertionError,
    ) as error:
        raise InputError(
            f"{source}: cannot read {start:.2f} to {end:.2f} s; the audio is missing, damaged, or has "
            "changed since its manifest was written"
        ) from error
    if not np.isfinite(audio).all():
        raise InputError(f"{source}: some samples are not numbers; export the audio again")
    return audio


def _fbank(samples: np.ndarray, frames: int, fbank: Fbank, options: FeatureOptions) -> np.ndarray:
    """Exactly `frames` frames, as Lhotse expects from the cut's duration."""
    hop, margin = round(options.sample_rate * FRAME_SECONDS), 2  # a window reaches under 2 frames each way
    samples = np.pad(samples, (0, max(0, max(frames, 2 * margin) * hop - hop // 2 - len(samples))))
    features = np.empty((frames, options.mel_bins), np.float16)
    for first in range(0, frames, _PIECE_FRAMES):
        last, before = min(first + _PIECE_FRAMES, frames), min(first, margin)
        piece = fbank.extract(samples[(first - before) * hop : (last + margin) * hop], options.sample_rate)
        features[first:last] = piece[before : before + last - first]
    return features
