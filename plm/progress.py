"""Progress lines for long work, spaced widely enough for a log file."""

import logging
import time

SECONDS = 30.0


class Progress:
    def __init__(self, log: logging.Logger, seconds: float = SECONDS, *, done: float = 0.0) -> None:
        """`done` is the share of the work that an earlier run did."""
        self._log, self._seconds, self._resumed_at = log, seconds, done
        self._start = self._last = time.monotonic()
        self._has_begun = False

    def is_due(self) -> bool:
        return time.monotonic() - self._last > self._seconds

    def __call__(
        self, message: str, *values: object, done: float | None = None, at_most: bool = False
    ) -> None:
        """Log the line if `seconds` have passed since the last one. `values` are formatted only then.

        The first call gives no time left, since loading and a whole batch may lie behind its small share.
        """
        if self.is_due():
            self.log(message, *values, done=done if self._has_begun else None, at_most=at_most)
        self._has_begun = True

    def log(self, message: str, *values: object, done: float | None = None, at_most: bool = False) -> None:
        """Log the line now, with the time left if `done` gives the share of the work that is behind it.

        `at_most` says that the work may stop early.
        """
        self._last = time.monotonic()
        if done is not None and self._resumed_at < done < 1:
            left = (self._last - self._start) * (1 - done) / (done - self._resumed_at)
            message += f"; {'at most' if at_most else 'about'} {rough_time(left)} left"
        self._log.info(message, *values)


def rough_time(seconds: float) -> str:
    """Write a time as roughly as a forecast deserves."""
    if seconds < 57.5:
        return f"{max(5, 5 * round(seconds / 5))} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.{int(seconds < 9.95 * 3600)}f} h"
