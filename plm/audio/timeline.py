"""Where a track's frames lie on the clock that a player shows."""

import re
from typing import Any

_JITTER = 0.04  # seconds by which timestamps may stray from the count of samples, as a browser's do
_ROUNDING = 0.0015  # Matroska and ASF keep milliseconds
_LONGEST_DELAY = 0.5  # of an encoder; its first frames lie before zero
_LONGEST_OVERLAP = 0.5  # a clock that goes back further has started again, as in joined files
_LONGEST_UNSTATED_GAP = 600  # in a file that does not say how long it is
_BARE_STREAMS = ("mp3", "aac")  # their timestamps are only FFmpeg's count of the frames that it found
_TAGS = re.compile(rb"ID3[\2-\4]\0|\ATAG|APETAGEX|LYRICSBEGIN")
_CLOCK_TIME = re.compile(r"(\d{1,9}):(\d\d):(\d\d\.\d+)")


def _origin(container: Any) -> float:
    """Return the timestamp that a player shows as zero: that of the first picture or sound."""
    start = (container.start_time or 0) / 1e6
    return 0.0 if -_LONGEST_DELAY < start < 0 else start


def stated_end(stream: Any) -> float | None:
    """Return the time at which the header says that the track ends, unless FFmpeg could only guess."""
    container = stream.container
    kind, origin = container.format.name.partition(",")[0], _origin(container)
    if kind == "matroska":
        if tag := _CLOCK_TIME.fullmatch(stream.metadata.get("DURATION", "")):
            return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) - origin
        return container.duration / 1e6 - origin if container.duration and not stream.duration else None
    if kind == "avi":
        return float(stream.frames * stream.time_base)
    # An MP3 has a start only if it has a header. ASF gives every stream the length of the longest.
    if (
        kind == "mov"
        or (kind == "mp3" and stream.start_time)
        or (kind == "asf" and len(container.streams) == 1)
    ):
        return float(((stream.start_time or 0) + (stream.duration or 0)) * stream.time_base) - origin
    return None


class Timeline:
    """Frames follow one another, until their timestamps show that sound is missing or doubled.

    Times are in seconds.
    """

    def __init__(self, stream: Any) -> None:
        container = stream.container
        self.now = 0.0  # where the last frame ended
        self.is_empty = True  # no frame has been placed
        self.has_losses = False
        self._tick, self._origin = float(stream.time_base), _origin(container)
        self._latest = (container.duration or 0) / 1e6
        self._tolerance = _ROUNDING
        self._is_bare = container.format.name in _BARE_STREAMS
        # In a bare stream, only the bytes tell how much time was lost.
        self._skips_bytes = container.format.name == "aac"  # an MP3's stray bytes come as packets
        self._good_bytes = self._lost_bytes = self._next_byte = 0
        self._good_seconds = 0.0
        self._in_tag = False

    def take(self, packet: Any) -> None:
        """Note a packet that was decoded."""
        if packet is None:
            return
        self.has_losses |= packet.is_corrupt
        if self._is_bare:
            size = packet.size
            if memoryview(packet)[0] == 0:  # the decoder passes over zeros before a frame
                size = len(bytes(packet).lstrip(b"\0"))
            self._good_bytes += size
            self._lost_bytes += packet.size - size + self._skipped_before(packet)

    def lose(self, packet: Any) -> None:
        """Note a packet that could not be decoded, or with None, one that could not even be read."""
        self._tolerance = _ROUNDING
        if self._is_bare and packet is not None:
            skipped = self._skipped_before(packet)
            self._in_tag |= bool(_TAGS.search(bytes(packet)))
            if self._in_tag:  # it takes no time, and is no fault
                return
            self._lost_bytes += skipped + packet.size
        self.has_losses = True

    def _skipped_before(self, packet: Any) -> int:
        """Return the bytes that the demuxer passed over, in which it found no frame."""
        if not self._skips_bytes or packet.pos is None:
            return 0
        skipped = packet.pos - (self._next_byte or packet.pos)
        self._next_byte = packet.pos + packet.size
        return max(skipped, 0)

    def place(self, frame: Any) -> float | None:
        """Return the silence that goes before the frame, or None if its time has been heard already."""
        length = frame.samples / frame.rate
        gap = self._gap_by_bytes(length) if self._is_bare else self._gap_by_timestamp(frame)
        if gap < 0:
            if -gap > length / 2:
                return None
            gap = 0.0
        self.has_losses |= gap > 0 and not self.is_empty
        self.now += gap + length
        self.is_empty, self._tolerance = False, _JITTER
        return gap

    def _gap_by_bytes(self, length: float) -> float:
        self._good_seconds += length
        lost = self._lost_bytes * self._good_seconds / max(self._good_bytes, 1)
        self._lost_bytes, self._in_tag = 0, False
        return 0.0 if self.is_empty else round(lost / length) * length

    def _gap_by_timestamp(self, frame: Any) -> float:
        if frame.pts is None:
            return 0.0
        time = frame.pts * self._tick - self._origin
        gap = time - self.now
        if abs(gap) <= self._tolerance:
            return 0.0
        if gap < -_LONGEST_OVERLAP or (gap > _LONGEST_UNSTATED_GAP and time > self._latest):
            self._origin += gap
            return 0.0
        return gap
