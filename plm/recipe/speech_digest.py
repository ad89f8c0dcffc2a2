"""What speech a folder of features holds, whatever its files are called and wherever they lie.

The acoustic model's stamp counts this in place of the features. They hold absolute paths, and their last bits
follow the versions of libraries, so that moving or upgrading would otherwise train the model again.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from plm.corpora.corpus import FOUND_CHANNEL, Record
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.tasks.digests import digest_of

_END_SECONDS = 0.01  # an utterance that stops this near the end of its recording runs to the end


def write_speech_digest(cuts: Path, out: Path, digest: Callable[[Path], str | None]) -> None:
    """`cuts` is a manifest from `compute_features`, and `digest` gives that of a sound file."""
    digests: dict[str, str | None] = {}
    utterances = []
    for cut in (json.loads(line) for _, line in read_lines(cuts) if line):
        files = [source["source"] for source in cut["recording"]["sources"]]
        digests |= {file: digest(Path(file)) for file in files if file not in digests}
        utterances.append(digest_of([[digests[file] for file in files], *_described(cut)]))
    with atomic_write(out) as file:
        print(digest_of(sorted(utterances)), file=file)


def _described(cut: Record) -> list[Any]:
    """Only what the user chose counts, and not what plm worked out, such as the length of a recording."""
    recording, features, custom = cut["recording"], cut["features"], cut.get("custom") or {}
    [supervision] = cut["supervisions"]
    end = cut["start"] + cut["duration"]
    channels = custom.get("channels", [cut["channel"]])
    chosen = channels != recording["channel_ids"] and FOUND_CHANNEL not in (supervision.get("custom") or {})
    return [
        round(cut["start"], 3),
        round(end, 3) if end < recording["duration"] - _END_SECONDS else None,
        channels if chosen else None,
        supervision["text"],
        custom.get("speed", 1.0),
        features["sampling_rate"],
        features["num_features"],
    ]
