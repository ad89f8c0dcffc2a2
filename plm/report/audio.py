"""Utterances as MP3, the one compressed format that every browser decodes."""

import base64
import io
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import soundfile

from plm.corpora.corpus import Record
from plm.errors import InputError

log = logging.getLogger(__name__)

_RATE = 16_000
_COMPRESSION = 0.85  # 32 kbit/s at that rate
_ENCODER_DELAY = 1105  # samples of silence that LAME and a decoder put first


def clip(samples: np.ndarray) -> dict[str, Any]:
    """Make a clip from mono samples at 16 kHz. A faint recording is made louder."""
    gain = 0.9 / max(float(np.abs(samples).max(initial=0)), 0.03)
    file = io.BytesIO()
    soundfile.write(
        file, gain * samples, _RATE, format="MP3", compression_level=_COMPRESSION, bitrate_mode="CONSTANT"
    )
    data = base64.b64encode(file.getvalue()).decode()
    return {"mp3": data, "seconds": len(samples) / _RATE, "delay": _ENCODER_DELAY / _RATE}


def clips(
    recordings: Sequence[Record], supervisions: Sequence[Record]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each utterance's id and clip. Unreadable recordings are passed over, with one warning."""
    from lhotse import Recording, SupervisionSegment

    from plm.acoustic.utterances import utterance_audio

    segments, faults = defaultdict(list), []
    for record in supervisions:
        segments[record["recording_id"]].append(SupervisionSegment.from_dict(dict(record)))
    for record in recordings:
        if wanted := segments.get(record["id"]):
            try:
                for key, samples in utterance_audio([Recording.from_dict(dict(record))], wanted, _RATE):
                    yield key, clip(samples)
            except InputError as error:
                faults.append(error)
    if faults:
        log.warning("the report lacks the audio of %d recordings, such as %s", len(faults), faults[0])
