"""A reader's account of its input: what it used, and what it left out under each named reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from plm.files.names import readable

_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 60


class LeftOut(NamedTuple):
    what: str  # the text itself, or a name such as an utterance's id
    place: str = ""  # such as `line 12`, `MAT 5:3` or a file's name
    times: int = 1

    def __str__(self) -> str:
        what = " ".join(self.what[: 4 * _EXAMPLE_CHARACTERS].split())
        if len(what) > _EXAMPLE_CHARACTERS:
            what = f"{what[:_EXAMPLE_CHARACTERS].rstrip()}…"
        return readable(": ".join(filter(None, (self.place, what))))


@dataclass
class Tally:
    used: Counter[str] = field(default_factory=Counter)  # by a plural noun, such as "verses"
    left_out: dict[str, list[LeftOut]] = field(default_factory=dict)  # by reason

    def leave_out(self, reason: str, what: str, place: str = "", times: int = 1) -> None:
        self.left_out.setdefault(reason, []).append(LeftOut(what, place, times))

    def add(self, other: "Tally") -> None:
        self.used.update(other.used)
        for reason, items in other.left_out.items():
            self.left_out.setdefault(reason, []).extend(items)

    def by_reason(self) -> dict[str, list[str]]:
        """Return all that was left out, without its places."""
        return {reason: [item.what for item in items] for reason, items in self.left_out.items()}

    def describe_used(self) -> str:
        return ", ".join(f"{count} {noun}" for noun, count in self.used.items())

    def describe_left_out(self, verb: str = "left out", examples: int = _EXAMPLES) -> list[str]:
        """Return a line for each reason, such as `left out 7: headings (line 3: The flood, …)`."""
        lines = []
        for reason, items in self.left_out.items():
            shown = [*map(str, items[:examples]), *(["…"] if len(items) > examples else [])]
            lines.append(f"{verb} {sum(item.times for item in items)}: {reason} ({', '.join(shown)})")
        return lines
