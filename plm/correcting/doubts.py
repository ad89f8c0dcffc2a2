"""The checked segments that a model strongly doubts, which are often slips in the transcript."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from plm.acoustic.options import MAX_SECONDS
from plm.aligning.options import UNKNOWN_LANGUAGE
from plm.aligning.script import read_aloud
from plm.annotations.document import Passage
from plm.corpora.corpus import Corpus, Record
from plm.corpora.speech import is_respelt
from plm.correcting.differences import Comparison
from plm.correcting.listeners import listen
from plm.correcting.sources import Place, Source, place_of, read_checked
from plm.errors import InputError
from plm.lexicon.entries import read_lexicon
from plm.pipeline.bundle import Model, open_model
from plm.text.normalise import TRANSCRIPTS, Normaliser

log = logging.getLogger(__name__)

_SHORTEST_SECONDS = 0.1


class Doubt(NamedTuple):
    place: Place
    doubt: float  # above 1 is strong, whatever the model's quality
    written: str  # the doubted words; none if some are missing
    heard: str  # what the model heard in their place


class _Utterance(NamedTuple):
    place: Place
    words: list[str]
    record: Record


def find_doubts(
    sources: Iterable[Source | Corpus],
    model: str | Path | Model,
    *,
    tiers: Sequence[str] = (),
    max_doubt: float = 1.0,
    store: Path | None = None,
    allow_code: bool = False,
) -> list[Doubt]:
    """Return the checked segments with more than `max_doubt`, the worst first.

    `tiers` chooses among a person's own. The folder `store` keeps the encoders' frames.
    """
    if math.isnan(max_doubt) or max_doubt < 0:
        raise InputError(f"max_doubt is {max_doubt}; give 0 or more")
    corpora = list(read_checked(sources, tiers))
    if not isinstance(model, Model):
        model = open_model(model, method="greedy", allow_code=allow_code)
    normaliser = model.normaliser or Normaliser(UNKNOWN_LANGUAGE)
    recordings, utterances = _gather(corpora, normaliser)
    lexicon = read_lexicon(model.lexicon) if model.lexicon else {}
    comparison = Comparison([one.words for one in utterances], model.acoustic.tokens, lexicon, normaliser)
    records = [one.record for one in utterances]
    opinions = listen(model.acoustic, recordings, records, comparison.targets(), store)
    doubts = [
        Doubt(one.place, round(worst.doubt, 2), normaliser.join(worst.written), normaliser.join(worst.heard))
        for one, worst in zip(utterances, comparison.worst(opinions), strict=True)
        if worst.doubt > max_doubt
    ]
    log.info("%d of %d checked segments are doubted", len(doubts), len(utterances))
    return sorted(doubts, key=lambda one: -one.doubt)


def _gather(corpora: Sequence[Corpus], normaliser: Normaliser) -> tuple[list[Record], list[_Utterance]]:
    """Return the corpora's recordings and their utterances, with ids that no two corpora share."""
    recordings, found, left_out = [], dict[Place, _Utterance](), Counter[str]()
    for number, corpus in enumerate(corpora):
        for line in corpus.describe_dropped():
            log.info("%s: %s", corpus.source, line)
        recordings += [one | {"id": f"{number}-{key}"} for key, one in corpus.recordings.items()]
        places = {key: place_of(corpus, record) for key, record in corpus.supervisions.items()}
        is_spelt = all(map(is_respelt, corpus.supervisions.values()))
        passages = [
            Passage(one["text"] if is_spelt else places[key].text, key)
            for key, one in corpus.supervisions.items()
        ]
        for sentence in read_aloud(passages, normaliser, None if is_spelt else TRANSCRIPTS):
            record, place = corpus.supervisions[sentence.passage.name], places[sentence.passage.name]
            if _SHORTEST_SECONDS <= record["duration"] <= MAX_SECONDS:
                names = {name: f"{number}-{record[name]}" for name in ("id", "recording_id")}
                stretch = {name: record[name] for name in ("start", "duration", "channel")}
                found.setdefault(place, _Utterance(place, sentence.words, names | stretch))
            else:
                left_out[place.file] += 1
    for file, count in left_out.items():
        log.warning(
            "%s: left out %d segments of under %g s or over %d", file, count, _SHORTEST_SECONDS, MAX_SECONDS
        )
    if not found:
        named = ", ".join(str(corpus.source) for corpus in corpora[:3]) or "no source is named"
        raise InputError(f"{named}: there is no checked segment with words; `plm next` lists the drafts")
    return recordings, list(found.values())
