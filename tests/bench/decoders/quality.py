"""Beyond the best words: confidences, lattices, new words, and k2's targeted graph under the phoneme LSTM."""

from dataclasses import replace

from plm.lattice.oracle import density, oracle_errors
from plm.lattice.paths import best_path, path_words
from plm.pipeline.settings import Settings
from plm.pipeline.transcript import Transcript
from plm.pipeline.tune import tune_lattices
from plm.rescore.rescorer import Rescorer
from plm.scoring.calibration import calibration, correct_words
from plm.scoring.rates import word_errors
from tests.bench.decoders.compare import print_table
from tests.bench.decoders.tasks import parse_tasks


def wer(task, lattices):
    words = {key: path_words(lattice, best_path(lattice)) for key, lattice in lattices.items()}
    return f"{word_errors(task.references('test'), words).rate:.1f}"


def lattices_of(transcripts):
    return {key: transcript.lattice for key, transcript in transcripts.items()}


def oracle(task, transcripts):
    references = [task.references("test")[key] for key in transcripts]
    lattices = list(lattices_of(transcripts).values())
    errors = sum(map(oracle_errors, lattices, references))
    return f"{100 * errors / sum(map(len, references)):.1f} ({density(lattices, references):.1f})"


def judged(task, transcripts):
    """Every word, and whether it is right."""
    references = task.references("test")
    return [
        pair
        for key, found in transcripts.items()
        for pair in zip(found.words, correct_words(references[key], found.text.split()), strict=True)
    ]


def calibrated(task, transcripts):
    words, correct = zip(*judged(task, transcripts), strict=True)
    found = calibration([word.confidence for word in words], correct)
    return f"{found.information:.2f}, {100 * found.error:.1f}"


def new_words(task, transcripts):
    """Of the words outside the lexicon: the share that is wrong, among all and among the surer half."""
    every = judged(task, transcripts)
    new = sorted((-word.confidence, right) for word, right in every if word.word not in task.lexicon)
    wrong = [not right for _, right in new]
    half = wrong[: len(wrong) // 2]
    shares = sum(wrong) / max(len(wrong), 1), sum(half) / max(len(half), 1), sum(wrong) / len(every)
    return f"{len(new)}; {shares[0]:.0%}; {shares[1]:.0%}; {shares[2]:.1%}"


def measure(task):
    decoder = task.decoder()
    fused = task.decode(decoder)
    raw = replace(Settings(), weights=decoder.settings.weights)
    voting = replace(decoder.settings, consensus=True)
    votes = {key: Transcript(found.lattice, voting).text.split() for key, found in fused.items()}
    cells = {
        "`fused`, % WER": wer(task, lattices_of(fused)),
        "The same by consensus": f"{word_errors(task.references('test'), votes).rate:.1f}",
        "Confidences, tuned: NCE, calibration error in points": calibrated(task, fused),
        "The same, untuned": calibrated(task, {key: Transcript(x.lattice, raw) for key, x in fused.items()}),
        "New words of `fused`: count; wrong; wrong in the surer half; wrong, of all words": new_words(
            task, fused
        ),
        "The same for `open`": new_words(task, task.decode(task.decoder("open"))),
        "Oracle % WER (arcs per word) of `fused`": oracle(task, fused),
    }
    with task.decoder("wfst", neural=False) as wfst:
        cells["The same for k2's `wfst`"] = oracle(task, task.decode(wfst))
    with task.decoder("graph") as graph:
        rescorer, weights = Rescorer(task.lm(), only="phones"), graph.settings.weights
        dev, test = (task.decode(graph, split) for split in ("dev", "test"))
    cells["The same for k2's `graph`"] = oracle(task, test)
    rescored = {key: rescorer(found.lattice, weights) for key, found in dev.items()}
    weights = tune_lattices(rescored, task.references("dev"), weights)
    cells["`graph`, % WER"] = wer(task, lattices_of(test))
    cells["`graph` rescored by the LSTM"] = wer(
        task, {k: rescorer(x.lattice, weights) for k, x in test.items()}
    )
    cells["`targeted`"] = wer(task, lattices_of(task.decode(task.decoder("targeted"))))
    return cells


if __name__ == "__main__":
    print_table("", {task.name: measure(task) for task in parse_tasks(__doc__)[1]}, dict)
