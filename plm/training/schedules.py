"""Learning-rate schedules: from the fraction of the run that is done to a factor on the peak rate."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trapezoid:
    """A linear rise, a plateau, and a linear fall to zero."""

    warmup: float = 0.05  # fraction of the run
    decay: float = 0.6  # fraction of the run

    def __call__(self, done: float) -> float:
        rise = done / self.warmup if self.warmup else 1.0
        fall = (1 - done) / self.decay if self.decay else 1.0
        return min(rise, 1.0, fall)
