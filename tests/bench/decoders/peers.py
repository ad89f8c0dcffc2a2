"""The other decoders: their models, and their tuning on dev."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path

from plm.graph.process import find_k2_python
from plm.graph.wfst import build_wfst
from plm.ngram.load import load_model
from plm.scoring.rates import word_errors
from plm.search.writer import PlainWriter
from plm.text.tokens import WORD_START
from tests.bench.decoders.respelled import Characters, Respelled, pieces_of
from tests.bench.decoders.tasks import kept


@dataclass(frozen=True)
class Peer:
    name: str
    describe: Callable  # from a task to the worker's first line
    beams: tuple  # that are reported
    tuning_beam: int
    weights: dict  # each one's starting value and first step
    choices: dict = field(default_factory=dict)  # values that are tried after the weights
    read: Callable = lambda task, output: output  # from the worker's output to words


def _phone_arpa(task):
    def sentences():
        text = task.sentences(whole_lexicon=True)
        return [
            [p for word in line if word in task.lexicon for p in (*task.lexicon[word][0], "|")]
            for line in text
        ]

    return task.arpa("phones", 6, sentences)


def _flashlight(lm, lexicon):
    def describe(task):
        spellings = [(word, phones) for word, every in task.lexicon.items() for phones in every if lexicon]
        entries = [(word, [task.tokens.units[phone] for phone in phones]) for word, phones in spellings]
        return _flashlight_line(task.tokens, lm(task), entries) | {"token_lm": lm is _phone_arpa}

    return describe


def _flashlight_line(tokens, lm, entries):
    """Flashlight needs a silence token. A lone mark serves among pieces, and else the blank."""
    ends_words = tokens.boundary is not None
    silence = tokens.boundary if ends_words else tokens.units.get(WORD_START, tokens.blank)
    special = {"blank": tokens.blank, "silence": silence, "ends_words": ends_words}
    return {"peer": "flashlight", "symbols": tokens.symbols, "lm": lm, "entries": entries, **special}


def _flashlight_by_letters(task):
    """Its lexicon is the LM's words, cut as the model's tokenizer cuts them."""
    tokens, lm = task.tokens, task.word_arpa()
    ids = {symbol.lower(): index for symbol, index in tokens.units.items()}
    words = sorted(set(lm.with_suffix(".txt").read_text(encoding="utf-8").split()))
    if WORD_START in ids:
        cuts = (ids, task.source_ids) if isinstance(task, Respelled) else (ids,)
        spellings = dict.fromkeys((word, tuple(pieces_of(word, cut))) for word in words for cut in cuts)
    else:
        spellings = [(word, word) for word in words if ids.keys() >= set(word)]
    return _flashlight_line(
        tokens, lm, [(word, [ids[x] for x in units]) for word, units in spellings if units]
    )


def _pyctcdecode_by_letters(task):
    """The tokens are put in the LM's lower case. Its LM is over words, so each character becomes one."""
    tokens, lm = task.tokens, task.word_arpa()
    mark = WORD_START if isinstance(task, Characters) else ""
    labels = [mark + x.lower() if x in tokens.units else x for x in tokens.symbols]
    labels[tokens.blank] = ""
    return {"peer": "pyctcdecode", "labels": labels, "lm": lm, "unigrams": lm.with_suffix(".txt")}


@cache
def _writer(task):
    return PlainWriter(task.tokens, task.lexicon)


def _spell(task, path):
    """A path of tokens as words, spelled as well as ours are."""
    tokens = [token for token, _ in groupby(token for token in path if token >= 0)]
    return [label.word for label, _, _ in _writer(task).words(tokens)]


def _letter(token):
    """pyctcdecode's LM must be over strings of one-character labels, so each token gets a character."""
    return ["", " "][token] if token < 2 else chr(0x4E00 + token)


def _pyctcdecode(task):
    def sentences():
        spelled = {w: "".join(_letter(task.tokens.units[p]) for p in v[0]) for w, v in task.lexicon.items()}
        return [[spelled[w] for w in line if w in spelled] for line in task.sentences(whole_lexicon=True)]

    lm, labels = task.arpa("letters", 4, sentences), list(map(_letter, range(len(task.tokens))))
    return {"peer": "pyctcdecode", "labels": labels, "lm": lm, "unigrams": lm.with_suffix(".txt")}


def in_letters(task, searcher, phrase):
    """A phrase in `_pyctcdecode`'s characters. A word outside the lexicon is pronounced as plm does it."""
    words = (task.lexicon.get(word, [searcher.pronounce(word) or ()])[0] for word in phrase.split())
    return " ".join("".join(_letter(task.tokens.units[p]) for p in phones) for phones in words)


def _read_letters(task, words):
    return _spell(task, [t for word in words for t in (*(x for c in word for x in (ord(c) - 0x4E00, 0)), 1)])


def _hlg(whole_lexicon):
    def describe(task):
        name = "hlg-lexicon" if whole_lexicon else "hlg"
        if not task.path(name).exists():
            build_wfst(
                task.tokens, task.lexicon, load_model(task.trigram_arpa(whole_lexicon)), task.path(name)
            )
        return {"peer": "hlg", "graph": task.path(name) / "HLG.pt", "words": task.path(name) / "words.txt"}

    return describe


_FLASHLIGHT = {"lm_weight": (3.0, 1.0), "word_score": (0.0, 3.0)}  # its LM scores are log10
_FLASHLIGHT_CHOICES = {"log_add": [False, True], "threshold": [30, 50]}
_K2 = {"lm_weight": (1.5, 0.5), "word_score": (-2.0, 3.0)}
FLASHLIGHT = "Flashlight, word 4-gram"
K2 = "k2 HLG, word 3-gram"
PYCTCDECODE = Peer(
    "pyctcdecode, word 4-gram",
    _pyctcdecode,
    (100,),
    100,
    {"alpha": (0.8, 0.4), "beta": (0.0, 2.0), "unk_score_offset": (-5.0, 3.0)},
    {"wide": [False, True]},
    _read_letters,
)
PYCTCDECODE_DEFAULTS = {"beam": 100, "alpha": 0.5, "beta": 1.5, "unk_score_offset": -10.0, "wide": False}
PEERS = [
    Peer(K2, _hlg(False), (30,), 30, _K2),
    Peer(f"{K2} with every lexicon word", _hlg(True), (30,), 30, _K2),
    Peer(
        FLASHLIGHT,
        _flashlight(lambda task: task.word_arpa(), True),
        (10, 40, 100, 500),
        100,
        _FLASHLIGHT,
        _FLASHLIGHT_CHOICES,
    ),
    Peer(
        "Flashlight, phone 6-gram and lexicon",
        _flashlight(_phone_arpa, True),
        (500,),
        50,
        _FLASHLIGHT,
        _FLASHLIGHT_CHOICES,
    ),
    Peer(
        "Flashlight, phone 6-gram, open",
        _flashlight(_phone_arpa, False),
        (50,),
        20,
        _FLASHLIGHT | {"word_score": (0.0, 1.0)},
        _FLASHLIGHT_CHOICES,
        _spell,
    ),
    PYCTCDECODE,
]

# For English. Strong models leave few hypotheses in doubt, so narrower beams do.
ENGLISH_PYCTCDECODE = Peer(
    "pyctcdecode",
    _pyctcdecode_by_letters,
    (100,),
    20,
    {"alpha": (0.5, 0.3), "beta": (1.5, 1.5), "unk_score_offset": (-10.0, 5.0)},
    {"wide": [False, True]},
)
ENGLISH_FLASHLIGHT = Peer(
    "Flashlight",
    _flashlight_by_letters,
    (50,),
    20,
    {"lm_weight": (1.0, 0.6), "word_score": (0.0, 2.0)},
    {"log_add": [False, True], "threshold": [25, 50], "token_beam": [10, 30]},
)


@contextmanager
def running(peer, task):
    """Yields `decode(split, parameters, least_seconds)`, which gives the words and the search's seconds."""
    description = peer.describe(task)
    python = find_k2_python() if description["peer"] == "hlg" else os.environ["PEERS_PYTHON"]
    command = [python, "-I", Path(__file__).with_name("worker.py")]
    with (
        task.path("peers.log").open("a") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as worker,
    ):

        def send(message):
            print(json.dumps(message, default=str), file=worker.stdin, flush=True)

        def decode(split, parameters, least_seconds=0, keys=None):
            send(
                {
                    "posteriors": task.folder / f"{split}.npz",
                    "keys": keys,
                    "parameters": parameters,
                    "least_seconds": least_seconds,
                }
            )
            reply = json.loads(worker.stdout.readline() or "null")
            assert reply, f"{peer.name} stopped; see {log.name}"
            return {key: peer.read(task, output) for key, output in reply["words"].items()}, reply["seconds"]

        send(description)
        yield decode


def pattern_search(peer, task, decode):
    """A pattern search on dev WER: each weight moves while that helps, by whole steps and then half ones."""

    @cache
    def errors(items):
        return word_errors(task.references("dev"), decode("dev", dict(items))[0]).total

    def better(trial):
        return errors(tuple(trial.items())) < errors(tuple(best.items()))

    best = {"beam": peer.tuning_beam} | {name: value for name, (value, _) in peer.weights.items()}
    best |= {name: values[0] for name, values in peer.choices.items()}
    for fraction in (1, 0.5):
        for name, (_, step) in peer.weights.items():
            for move in (step * fraction, -step * fraction):
                while better(trial := best | {name: round(best[name] + move, 3)}):
                    best = trial
    for name, values in peer.choices.items():
        best = next(filter(better, (best | {name: value} for value in values[1:])), best)
    print(f"{task.name}: {peer.name}: {best} after {errors.cache_info().currsize} decodes", file=sys.stderr)
    return best


def _search(peer, task):
    with running(peer, task) as decode:
        return pattern_search(peer, task, decode)


def tuned(peer, task):
    return kept(task.path(f"{peer.name}.json"), lambda: _search(peer, task))


def peers_of(task):
    """Where the LM text holds the whole lexicon, the two k2 graphs are the same."""
    is_whole = task.lexicon.keys() <= set(task.text.read_text().split())
    return [peer for peer in PEERS if not (is_whole and peer.name.startswith(f"{K2} with"))]
