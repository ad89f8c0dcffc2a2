"""Progress lines for long work, spaced widely enough for a log file."""

import logging
import time

SECONDS = 30.0


class Progress:
    def __init__(self, log: logging.Logger, seconds: float = SECONDS) -> None:
        self._log, self._seconds, self._last = log, seconds, time.monotonic()

    def __call__(self, message: str, *values: object) -> None:
        """Log the line if `seconds` have passed since the last one. `values` are formatted only then."""
        if time.monotonic() - self._last > self._seconds:
            self._log.info(message, *values)
            self._last = time.monotonic()
