"""The samples of utterances in Lhotse manifests, at any rate and speed. Neighbours are read together."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache, partial

import numpy as np
from lhotse import MonoCut, Recording, SupervisionSegment
from lhotse.audio.utils import AudioLoadingError, DurationMismatchError
from lhotse.utils import fastcopy

from plm.acoustic.options import FeatureOptions
from plm.audio.resampling import resample
from plm.audio.sound import Sound
from plm.errors import InputError, collect_faults
from plm.progress import Progress

log = logging.getLogger(__name__)

_SPAN_SECONDS = 600  # neighbouring utterances are decoded together, up to this much audio

Span = tuple[Recording, list[SupervisionSegment]]


def utterance_audio(
    recordings: Iterable[Recording],
    supervisions: Iterable[SupervisionSegment],
    sample_rate: int,
    jobs: int = 1,
    faults: list[str] | None = None,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each supervision's id and mono float32 samples. With `faults`, what cannot be read goes there."""
    options = FeatureOptions(sample_rate)

    def work(span: Span) -> list[tuple[MonoCut, np.ndarray]]:
        with collect_faults(faults):
            return read_span(span, options)
        return []

    return ((cut.id, samples) for cut, samples in by_span(work, recordings, supervisions, jobs))


def cut_audio(cuts: Sequence[MonoCut], sample_rate: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the same for cuts with stored features, each at its speed, in the order of their recordings."""
    recordings: dict[float, dict[str, Recording]] = defaultdict(dict)
    segments = defaultdict(list)
    for cut in cuts:
        recording, custom = cut.recording, cut.custom or {}
        if (speed := custom.get("speed", 1.0)) != 1:
            samples = round(recording.num_samples * speed)
            recording = fastcopy(
                recording,
                transforms=recording.transforms[:-1] or None,
                num_samples=samples,
                duration=samples / recording.sampling_rate,
            )
        recordings[speed][recording.id] = recording
        segments[speed].append(
            SupervisionSegment(
                cut.id,
                recording.id,
                cut.start * speed,
                cut.duration * speed,
                custom.get("channels", cut.channel),
            )
        )
    for speed, group in segments.items():
        work = partial(read_span, options=FeatureOptions(sample_rate, speeds=(speed,)), rename=False)
        for cut, samples in by_span(work, recordings[speed].values(), group, 1):
            yield cut.id, samples


def by_span[Item](
    work: Callable[[Span], list[Item]],
    recordings: Iterable[Recording],
    supervisions: Iterable[SupervisionSegment],
    jobs: int,
    name: str | None = None,
) -> Iterator[Item]:
    """Yield what `work` makes of each span, in order. With a `name`, the progress is logged under it."""
    spans = list(_spans(recordings, supervisions))
    step, progress = 4 * jobs, Progress(log)  # a few spans at a time, so that results do not pile up
    with ThreadPoolExecutor(jobs) as pool:  # decoding and transforms release the interpreter's lock
        for first in range(0, len(spans), step):
            for done in pool.map(work, spans[first : first + step]):
                yield from done
            if name:
                share = min(1, (first + step) / len(spans))
                progress("%s: %.0f%%", name, 100 * share, done=share)


def _spans(recordings: Iterable[Recording], supervisions: Iterable[SupervisionSegment]) -> Iterator[Span]:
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


def read_span(
    span: Span, options: FeatureOptions, *, rename: bool = True
) -> list[tuple[MonoCut, np.ndarray]]:
    """Return a cut and its samples for each segment and speed."""
    recording, segments = span
    sound, origin = _open(recording, segments[0].start, max(segment.end for segment in segments))
    done = []
    for segment in segments:
        cuts = segment_cuts(recording, segment, options.speeds, rename=rename)
        times, channels = (segment.start - origin, segment.end - origin), _channels(segment)
        read = cache(partial(sound.stretch, *times, channels=channels))
        for speed, cut in cuts.items():
            if speed == 1:
                done.append((cut, read(options.sample_rate)))
            else:
                ratio = Fraction(options.sample_rate / (sound.rate * speed)).limit_denominator(1000)
                done.append((cut, resample(read(sound.rate), ratio)))
    return done


def segment_cuts(
    recording: Recording, segment: SupervisionSegment, speeds: Iterable[float], *, rename: bool = True
) -> dict[float, MonoCut]:
    """Describe a segment at each speed, without reading it."""
    channels = _channels(segment)
    if not channels or set(channels) - set(recording.channel_ids):
        raise InputError(f"utterance {segment.id!r}: {recording.id!r} has no channel {segment.channel}")
    inside = fastcopy(segment, start=0.0, channel=channels[0], alignment=None)
    plain = MonoCut(segment.id, segment.start, segment.duration, channels[0], [inside], recording=recording)
    if len(channels) > 1:
        plain.custom = {"channels": channels}
    cuts = dict.fromkeys(speeds, plain)
    # Lhotse would change the speed with sox, which `cut_audio` does without.
    for speed in cuts.keys() - {1} if rename else ():
        cuts[speed] = plain.perturb_speed(speed)
        cuts[speed].custom = (plain.custom or {}) | {"speed": speed}
    return cuts


def _channels(segment: SupervisionSegment) -> list[int]:
    return segment.channel if isinstance(segment.channel, list) else [segment.channel]


def _open(recording: Recording, start: float, end: float) -> tuple[Sound, float]:
    """Return a sound that holds this stretch, and the time in the recording at which that sound starts."""
    # Lhotse would hand some files' names to a shell, so it reads only what plm cannot.
    if {one.type for one in recording.sources} == {"file"} and not recording.transforms:
        return Sound.of_files([(one.source, one.channels) for one in recording.sources]), 0.0
    try:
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
            f"{recording.id}: cannot read {start:.2f} to {end:.2f} s; the audio is missing, damaged, or has "
            "changed since its manifest was written"
        ) from error
    if not np.isfinite(audio).all():
        raise InputError(f"{recording.id}: some samples are not numbers; export the audio again")
    return Sound.of_samples(recording.id, audio, recording.sampling_rate, recording.channel_ids), start
