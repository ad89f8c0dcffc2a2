"""Result files in icefall's formats. Their fixed lines are icefall's, since scripts search for them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

from plm.files.atomic import atomic_write
from plm.scoring.alignment import Errors, align
from plm.scoring.rates import Transcripts, paired, word_errors

Alignment = list[tuple[str, str]]


def write_results(
    folder: str | Path, name: str, references: Transcripts, hypotheses: Transcripts, *, sclite: bool = False
) -> Errors:
    """Write `recogs-<name>.txt` and `errs-<name>.txt`. icefall's names are `<set>-<setting>`."""
    utterances = sorted(paired(references, hypotheses))
    alignments = {
        key: align(reference, hypothesis, sclite=sclite) for key, reference, hypothesis in utterances
    }
    errors = word_errors(references, hypotheses, sclite=sclite)
    with atomic_write(Path(folder) / f"recogs-{name}.txt") as file:
        for key, reference, hypothesis in utterances:
            file.write(f"{key}:\tref={list(reference)}\n{key}:\thyp={list(hypothesis)}\n")
    with atomic_write(Path(folder) / f"errs-{name}.txt") as file:
        file.writelines(f"{line}\n" for line in _error_report(errors, alignments))
    return errors


def write_summary(folder: str | Path, name: str, results: Mapping[str, Errors]) -> None:
    """Write `wer-summary-<name>.txt`: each setting's rate, best first."""
    with atomic_write(Path(folder) / f"wer-summary-{name}.txt") as file:
        file.write("settings\tWER\n")
        for setting in sorted(results, key=lambda setting: results[setting].rate):
            file.write(f"{setting}\t{results[setting].rate:.2f}\n")


def _error_report(errors: Errors, alignments: Mapping[str, Alignment]) -> Iterator[str]:
    yield f"%WER = {errors.rate:.2f}"
    yield (
        f"Errors: {errors.insertions} insertions, {errors.deletions} deletions, "
        f"{errors.substitutions} substitutions, over {errors.length} reference words "
        f"({errors.length - errors.deletions - errors.substitutions} correct)"
    )
    yield "\nPER-UTT DETAILS: corr or (ref->hyp)"
    yield from (f"{key}:\t{' '.join(_marked(alignment))}" for key, alignment in alignments.items())

    pairs = Counter(pair for alignment in alignments.values() for pair in alignment)
    wrong = sorted(((n, said, heard) for (said, heard), n in pairs.items() if said != heard), reverse=True)
    yield "\nSUBSTITUTIONS: count ref -> hyp"
    yield from (f"{n}   {said} -> {heard}" for n, said, heard in wrong if said and heard)
    yield "\nDELETIONS: count ref"
    yield from (f"{n}   {said}" for n, said, heard in wrong if not heard)
    yield "\nINSERTIONS: count hyp"
    yield from (f"{n}   {heard}" for n, said, heard in wrong if not said)

    times_said = Counter(said for said, _ in pairs.elements())
    times_heard = Counter(heard for _, heard in pairs.elements())
    occurrences = times_said + times_heard
    mistakes = [(n - 2 * pairs[word, word], word) for word, n in occurrences.items() if word]
    yield "\nPER-WORD STATS: word  corr tot_errs count_in_ref count_in_hyp"
    for n, word in sorted(mistakes, reverse=True):
        yield f"{word}   {pairs[word, word]} {n} {times_said[word]} {times_heard[word]}"


def _marked(alignment: Alignment) -> Iterator[str]:
    """Right words as they are, and each run of errors as `(reference->hypothesis)`."""
    for right, run in groupby(alignment, key=lambda pair: pair[0] == pair[1]):
        said, heard = (" ".join(filter(None, side)) or "*" for side in zip(*run, strict=True))
        yield said if right else f"({said}->{heard})"
