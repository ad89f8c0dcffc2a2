"""Replacing phones that a model lacks by its nearest ones in articulatory features."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
import regex

from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.libraries import feature_table
from plm.text.pieces import WORD_START

log = logging.getLogger(__name__)

_SAME = 0.25  # a distance this small, one minor feature, hardly tells two phones apart
_AFFRICATE = regex.compile("(?<=^t)(?=[sʃɕɬ])|(?<=^d)(?=[zʒʑɮ])")  # where its tie bar is often left out


def fit_to_tokens(lexicon: Lexicon, tokens: Collection[str]) -> Lexicon:
    """Rewrite the lexicon in `tokens` alone.

    Each change is logged, and so is each phone that has no match.
    """
    lacking = phones_of(lexicon) - set(tokens)
    if not lacking:
        log.info("the acoustic model has every phone of the lexicon")
        return lexicon
    is_pieces = any(token.startswith(WORD_START) for token in tokens)
    nearest = {} if is_pieces else nearest_phones(lacking, tokens)
    users = Counter(
        p for variants in lexicon.values() for p in sorted(lacking.intersection(sum(variants, ())))
    )
    for phone, count in users.most_common():
        fate = (
            f"using {' '.join(nearest[phone])}" if phone in nearest else "nothing is near, so it is left out"
        )
        log.warning("the acoustic model lacks %s, in %d of the words: %s", phone, count, fate)
    lost = lacking - nearest.keys()
    fitted: Lexicon = {}
    for word, variants in lexicon.items():
        usable = filter(lost.isdisjoint, variants)
        if mapped := [tuple(new for old in one for new in nearest.get(old, (old,))) for one in usable]:
            fitted[word] = list(dict.fromkeys(mapped))
    return fitted


def nearest_phones(phones: Collection[str], tokens: Collection[str]) -> dict[str, Pronunciation]:
    """Map each IPA phone to its nearest token, or to several for a diphthong or cluster.

    Phones that are not IPA have no entry.
    """
    features = _features(tokens)
    nearest: dict[str, Pronunciation] = {}
    for phone in phones:
        if (plain := _without_tone(phone)) in tokens:
            nearest[phone] = (plain,)
        elif features and (segments := _segments(phone)):
            nearest[phone] = tuple(_ranked(segment, features, phone)[0][1] for segment in segments)
    return nearest


def neighbours(phones: Collection[str], tokens: Collection[str], most: int) -> dict[str, dict[str, float]]:
    """The tokens nearest to each IPA phone, with shares that sum to 1 and fall with the distance."""
    features = _features(tokens) if phones else {}
    found: dict[str, dict[str, float]] = {}
    for phone in phones:
        if (plain := _without_tone(phone)) in tokens:
            found[phone] = {plain: 1.0}
        elif features and (segments := _segments(phone)):
            shares: dict[str, float] = defaultdict(float)
            for segment in segments:
                distances, near = zip(*_ranked(segment, features, phone)[:most], strict=True)
                weights = 1 / (np.array(distances) + _SAME) ** 2
                for token, weight in zip(near, weights / weights.sum() / len(segments), strict=True):
                    shares[token] += float(weight)
            found[phone] = dict(shares)
    return found


def _features(tokens: Collection[str]) -> dict[str, np.ndarray]:
    return {token: found[0] for token in sorted(tokens) if len(found := _segments(token)) == 1}


def _ranked(segment: np.ndarray, features: dict[str, np.ndarray], phone: str) -> list[tuple[float, str]]:
    """List (distance from `segment`, token) for every token, the nearest first."""
    weights = np.array(feature_table().weights[: len(segment)])
    weights = np.pad(weights, (0, len(segment) - len(weights)), constant_values=weights.min())

    def distance(token: str) -> tuple[float, bool, int]:
        """Give a token's sort key. Ties go to the token with the same base letter, and then the plainest."""
        letters = unicodedata.normalize("NFD", token)
        other_base = letters[0] != unicodedata.normalize("NFD", phone)[0]
        return float(np.abs(features[token] - segment) @ weights), other_base, len(letters)

    return [(distance(token)[0], token) for token in sorted(features, key=distance)]


def _without_tone(phone: str) -> str:
    letters = unicodedata.normalize("NFD", phone)
    return unicodedata.normalize(
        "NFC", regex.sub(r"[\u0300-\u0302\u0304\u030b\u030c\u030f˥-˩\d]", "", letters)
    )


def _segments(phone: str) -> list[np.ndarray]:
    """Return PanPhon's features of each segment of a phone, or none if it has an unknown letter.

    Unknown diacritics are skipped.
    """
    ipa = unicodedata.normalize("NFD", _without_tone(phone)).replace("g", "ɡ").replace(":", "ː")
    ipa = _AFFRICATE.sub("\u0361", ipa)
    known = "".join(feature_table().ipa_segs(ipa))
    if any(letter not in known for letter in regex.findall(r"[\p{Ll}\p{Lu}\p{Lo}]", ipa)):
        return []
    return [np.array(vector) for vector in feature_table().word_to_vector_list(ipa, numeric=True)]
