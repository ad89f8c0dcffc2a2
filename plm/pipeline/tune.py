"""Finding a decoder's settings on a development set."""

import logging
import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plm.errors import InputError
from plm.lattice.build import split
from plm.lattice.consensus import consensus
from plm.lattice.lattice import Lattice
from plm.lattice.paths import best_path, path_words
from plm.lattice.weights import Weights, mean_weights
from plm.pipeline.confidence import evidence
from plm.pipeline.decoder import Decoder
from plm.pipeline.expected_errors import CAUTION, Candidates
from plm.pipeline.settings import Settings, SettingsSource, read_values
from plm.scoring.calibration import calibration, correct_words, fit_logistic
from plm.scoring.rates import word_errors
from plm.search.options import SearchOptions
from plm.text.unspaced import in_words_of
from plm.text.words import split_words

log = logging.getLogger(__name__)

References = Mapping[str, Sequence[str]]

MOST_WORDS = 5000  # a larger development set is sampled evenly

_ROUNDS = 3  # of decoding and reweighing, at most
_SEARCH_STEPS = {"blank_cost": 1.0, "join_cost": 2.0, "split_cost": 4.0}
_MOST_STEPS = 3
_WIDE_BEAM = 256
_SEARCH_ERRORS = 0.05  # the share of the words that the wide beam must change to be worth its time
_SCALES = [round(0.1 * 1.25**i, 2) for i in range(15)]
_TOPS = [1.0, 0.995, 0.99, *(percent / 100 for percent in range(98, 49, -2))]


def _development_set(posteriors: Mapping[str, Any], references: Mapping[str, Any]) -> dict[str, list[str]]:
    keys = [key for key in references if key in posteriors]
    if not keys:
        first = [next(iter(side), None) for side in (references, posteriors)]
        raise InputError(
            f"the references and the posteriors share no id; they begin {first[0]!r} and {first[1]!r}"
        )
    if len(keys) < max(len(references), len(posteriors)):
        message = "tuning on the %d ids that the %d references and the %d posteriors share"
        log.warning(message, len(keys), len(references), len(posteriors))
    words = {
        key: split_words(text if isinstance(text := references[key], str) else " ".join(text)) for key in keys
    }
    if not (count := sum(map(len, words.values()))):
        raise InputError("the references hold no words")
    return {key: words[key] for key in keys[:: math.ceil(count / MOST_WORDS)]}


def _in_case_of(lexicon: Container[str], references: dict[str, list[str]]) -> dict[str, list[str]]:
    """References in capitals would count every word of a lower-case LM as wrong, and the reverse."""

    def known(change: Callable[[str], str]) -> int:
        return sum(change(word) in lexicon for words in references.values() for word in words)

    change = max(str.lower, str.upper, key=known)
    if known(change) <= 2 * known(str):
        return references
    log.warning("the references are read in %s case, as the decoder's words are written", change.__name__)
    return {key: list(map(change, words)) for key, words in references.items()}


def _by_id(items: Any) -> Mapping[str, Any]:
    return items if hasattr(items, "keys") else {str(i): item for i, item in enumerate(items)}


def _best_words(lattices: Mapping[str, Lattice]) -> dict[str, list[str]]:
    return {key: path_words(lattice, best_path(lattice)) for key, lattice in lattices.items()}


class _Tuner:
    def __init__(
        self, decoder: Decoder, posteriors: Mapping[str, Any], references: Mapping[str, Any], jobs: int
    ) -> None:
        self._decoder, self._posteriors, self._jobs = decoder, posteriors, jobs
        lexicon = decoder.lexicon or {}
        said = in_words_of(lexicon, _in_case_of(lexicon, _development_set(posteriors, references)))
        self._references = {key: [*filter(None, map(self._folded, words))] for key, words in said.items()}
        self._start = decoder.settings.weights
        self._fixed = () if decoder.backend.has_new_word_terms else ("new_word_cost",)

    def _folded(self, word: str) -> str:
        """Capitals and marks that pass the LM are no errors of its weights."""
        return word.translate(self._decoder.backend.fold)

    def _relabelled(self, lattice: Lattice) -> Lattice:
        if not self._decoder.backend.fold:
            return lattice
        labels = [label._replace(word=self._folded(label.word)) for label in lattice.labels]
        is_word = np.array([bool(label.word) for label in labels])
        return replace(lattice, labels=labels, label=np.where(is_word[lattice.label], lattice.label, 0))

    def decode(self, settings: Settings) -> dict[str, Lattice]:
        self._decoder.settings, lattices, faults = settings, {}, {}
        for key, result in self._decoder.decode_all(
            self._posteriors, keys=list(self._references), jobs=self._jobs
        ):
            if isinstance(result, InputError):
                faults[key] = f"{key}: {result}"
            else:
                lattices[key] = self._relabelled(result.lattice)
        if not lattices:
            raise InputError(next(iter(faults.values())))
        for key, fault in faults.items():
            log.warning("left out %s", fault)
            del self._references[key]
        return lattices

    def report(self, lattices: Mapping[str, Lattice], when: str) -> None:
        log.info("%s %s", word_errors(self._references, _best_words(lattices)).line(), when)

    def fix(self, settings: Settings, lattices: Mapping[str, Lattice]) -> Settings:
        """Give the weights that followed each utterance their mean, from which tuning then starts."""
        mean = mean_weights([*lattices.values()], settings.weights)
        settings = settings.with_values(**{name: getattr(mean, name) for name in settings.following})
        self._start = settings.weights
        return settings

    def reweigh(
        self, settings: Settings, rounds: int, lattices: Mapping[str, Lattice] | None = None
    ) -> tuple[Settings, float]:
        """Decode and choose new weights in turn, until they settle. Return them with their risk."""
        candidates, risk = Candidates(self._references, self._start, self._fixed), math.inf
        for _ in range(rounds):
            candidates.add(lattices or self.decode(settings), settings.weights)
            weights, new_risk = candidates.best_weights(settings.weights)
            settings, lattices = replace(settings, weights=weights), None
            if abs(risk - new_risk) < 1:
                break
            risk = new_risk
        return settings, new_risk

    def adjust_search(self, settings: Settings) -> Settings:
        """The search's costs act inside the sum over alignments, so each trial value needs a decode."""
        settings, least = self.reweigh(settings, 1)
        for name in self._decoder.backend.search_costs:
            start, step, base = getattr(settings.search, name), _SEARCH_STEPS[name], least
            for direction in (1, -1):
                for steps in range(1, _MOST_STEPS + 1):
                    value = start + direction * steps * step
                    value = min(max(value, -10), 10) if name == "blank_cost" else max(value, 0.0)
                    trial, risk = self.reweigh(settings.with_values(**{name: round(value, 3)}), 1)
                    if risk + CAUTION * (2 * steps - 1) >= least:
                        break
                    settings, least = trial, risk
                if least < base:
                    break
        return settings

    def widen(self, settings: Settings, lattices: dict[str, Lattice]) -> tuple[Settings, dict[str, Lattice]]:
        """Take the wide beam if it finds many other words, as it does under a weak acoustic model.

        The references have no say, since a small set's errors are too noisy to choose a beam by.
        """
        wide = settings.with_values(beam=_WIDE_BEAM)
        found = self.decode(wide)
        changed = word_errors(_best_words(found), _best_words(lattices)).total
        if changed <= _SEARCH_ERRORS * sum(map(len, self._references.values())):
            return settings, lattices
        log.info("taking a beam of %d, which changes %d words", _WIDE_BEAM, changed)
        return wide, found

    def calibrate(self, settings: Settings, lattices: Mapping[str, Lattice]) -> Settings:
        """Make confidences say most about which words are right, given enough of both kinds."""
        paths = _best_words(lattices)
        correct = [x for key, words in paths.items() for x in correct_words(self._references[key], words)]
        if min(sum(correct), len(correct) - sum(correct)) < 10:
            return settings
        segments = [segment for lattice in lattices.values() for segment in split(lattice)]
        start = [0.0, 1.0, 0.0]
        if self._decoder.backend.has_weights:
            settings, start[0] = self._scale(settings, segments, correct), Settings.posterior_weight
        words = (consensus(segment, settings.posterior_scale, decode=False) for segment in segments)
        features = [evidence(own, segment) for own, segment in zip(words, segments, strict=True) if own]
        posterior, frame, shift = (
            fit_logistic(np.vstack(features), correct, np.array(start)).round(3).tolist()
        )
        return replace(
            settings,
            posterior_weight=max(posterior, 0.0),
            frame_weight=max(frame, 0.0),
            confidence_shift=shift,
        )

    def _scale(self, settings: Settings, lattices: list[Lattice], correct: list[bool]) -> Settings:
        """Calibrate the posteriors by themselves, for intents and for lattices that hold no frames."""
        trials = []
        for scale in _SCALES:
            words = (word for lattice in lattices for word in consensus(lattice, scale, decode=False))
            posteriors = np.array([word.confidence for word in words])
            trials += [(calibration(top * posteriors, correct).information, scale, top) for top in _TOPS]
        _, scale, top = max(trials)
        return replace(settings, posterior_scale=scale, top_confidence=top)


def tune(
    decoder: Decoder,
    posteriors: Mapping[str, Any] | Sequence[Any],
    references: Mapping[str, Any] | Sequence[Any],
    *,
    jobs: int = 1,
    last: SettingsSource | None = None,
) -> Settings:
    """Give `decoder` the settings that suit a development set, and return them.

    `references` maps each id to its text or words; or it and `posteriors` are lists in the same order. The
    decoder's present settings are the start, and a setting moves only as far as the set gives evidence for.

    `last` was tuned for much the same models. Its search costs are kept and its weights are the first guess,
    which is quicker. Evidence is still counted from the start, or each tuning would trust the set more.
    """
    if not hasattr(references, "keys") and len(references) != len(posteriors):
        raise InputError(f"there are {len(posteriors)} utterances, but {len(references)} references")
    start, tuner = decoder.settings, _Tuner(decoder, _by_id(posteriors), _by_id(references), jobs)
    try:
        lattices = tuner.decode(start)
        tuner.report(lattices, "before tuning")
        if not decoder.backend.has_weights:
            start = tuner.calibrate(start, lattices)
            return start
        settings = tuner.fix(start, lattices)
        if last:
            earlier = read_values(last)
            kept = earlier.keys() & {*vars(settings.weights), *decoder.backend.search_costs}
            settings = tuner.reweigh(settings.with_values(**{name: earlier[name] for name in kept}), 1)[0]
        else:
            settings = tuner.reweigh(settings, _ROUNDS, lattices)[0]
        if decoder.backend.search_costs and not last:
            log.info("weights found; trying the costs of blanks and word boundaries")
            settings = tuner.adjust_search(settings)
        lattices = tuner.decode(settings)
        if decoder.backend.search_costs and settings.search.beam == SearchOptions.beam:
            settings, lattices = tuner.widen(settings, lattices)
    finally:
        decoder.settings = start
    tuner.report(lattices, "after tuning")
    decoder.settings = tuner.calibrate(settings, lattices)
    return decoder.settings


def tune_lattices(lattices: Mapping[str, Lattice], references: References, weights: Weights) -> Weights:
    """Find the weights under which the lattices make the fewest errors, starting from `weights`."""
    candidates = Candidates(references, weights)
    for _ in range(2):
        candidates.add(lattices, weights)
        weights = candidates.best_weights(weights)[0]
    return weights
