"""The split that each utterance of an experiment was given, so that it never moves to another."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from plm.corpora.corpus import Corpus, Record
from plm.corpora.identity import Digest, Utterance, identify, match
from plm.corpora.splits import SplitOptions
from plm.errors import InputError
from plm.files.formats import Format

LEDGER = Format("list of splits", 1)


class SplitLedger:
    """A ledger that was written under other options counts as empty, since the user wants other sets."""

    def __init__(self, path: Path, options: SplitOptions, digest: Digest) -> None:
        self._path, self._digest = path, digest
        self._options = {field.name: getattr(options, field.name) for field in fields(SplitOptions)}
        self._entries: list[Utterance] = []
        if path.exists():
            stored = LEDGER.read(path)
            try:
                if all(self._options[name] == value for name, value in stored["options"].items()):
                    self._entries = [*map(Utterance.of_row, stored["utterances"])]
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise InputError(f"{path}: damaged; remove it, and it is made again") from error

    def recall(self, corpus: Corpus, learnt: Sequence[Utterance] = ()) -> dict[str, str]:
        """Return the earlier split of each utterance that had one, by its id.

        One that was moved clear of its old times is known by its words. One that has grown over training
        speech, or is new but lies in the speech `learnt`, belongs to train.
        """
        by_id = identify(corpus.recordings.values(), corpus.supervisions.values(), "", self._digest)
        now = [*by_id.values()]
        found = [*match(now, self._entries)]
        left = sorted(set(self._entries).difference(*found))
        moved = {(one.audio, one.text): one for one in left}
        trained = match(now, [one for one in left if one.split == "train"])
        splits = {}
        for key, new, same, covered, heard in zip(
            by_id, now, found, trained, match(now, learnt), strict=True
        ):
            same = same or [*filter(None, [moved.get((new.audio, new.text))])]
            has_grown = not any(map(new.lasts_as_long_as, same))
            if (has_grown and any(one.audio == new.audio for one in covered)) or (heard and not same):
                splits[key] = "train"
            elif len(names := {one.split for one in same}) == 1:
                splits[key] = names.pop()
        return splits

    def write(self, splits: Mapping[str, Sequence[Sequence[Record]]]) -> None:
        """Store each split's recordings and supervisions. Utterances that left stay, as they may return."""
        now = [
            one
            for name, (recordings, supervisions) in splits.items()
            for one in identify(recordings, supervisions, name, self._digest).values()
        ]
        replaced = {one for entries in match(now, self._entries) for one in entries}
        self._entries = [*now, *(one for one in self._entries if one not in replaced)]
        LEDGER.write(self._path, options=self._options, utterances=self._entries)
