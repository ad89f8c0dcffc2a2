"""Making a model fit to give away: one file from which no training sentence can be read."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from plm.acoustic import icefall
from plm.acoustic.loading import AcousticKind, FoundAcoustic, find_acoustic
from plm.acoustic.posteriors import read_posteriors
from plm.errors import InputError
from plm.files.model_folder import ACOUSTIC, LEXICON, LM, SETTINGS, STYLE, is_model_folder, read_model_folder
from plm.files.shared_model import is_shared_model, write_shared_model
from plm.files.temporary import scratch_folder
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.ngram.arpa_write import write_arpa
from plm.ngram.common_pairs import common_pairs, lone_words
from plm.ngram.kinds import LmKind, find_lm
from plm.ngram.load import load_trie
from plm.ngram.model import SPECIAL_WORDS
from plm.pipeline.bundle import own_settings, own_style, read_parts
from plm.pipeline.decoder import Decoder
from plm.pipeline.settings import Settings, read_values, write_values
from plm.pipeline.tune import tune
from plm.scoring.alignment import Errors
from plm.scoring.bootstrap import Interval, difference_interval
from plm.scoring.rates import utterance_errors
from plm.text.transcripts import read_transcripts

log = logging.getLogger(__name__)

_WEIGHTS = tuple(vars(Settings().weights))


class DevSet(NamedTuple):
    posteriors: Path  # of the model that is shared, or of `scored`
    references: Path
    scored: Path | None = None  # stands in for a model that has learnt from dev


class Cost(NamedTuple):
    """The word errors on dev of the model folder and of the file, and the rise in their rate."""

    before: Errors
    after: Errors
    rise: Interval


@dataclass(frozen=True)
class Shared:
    """What the file holds of the text, and what the rest was worth."""

    words: int
    lone_words: int  # those that were a whole sentence
    pairs: int
    has_lm: bool
    cost: Cost | None
    has_style: bool


def share_model(model: Path, out: Path, dev: DevSet | None = None, *, jobs: int = 1) -> Shared:
    """Write a model folder as one file. Its LM keeps only the words and their common pairs.

    The phoneme LSTM and the phone counts stay behind, since they too give sentences back. With `dev`, the
    decoder is tuned again for the smaller LM, and the cost is measured.
    """
    if is_shared_model(model):
        raise InputError(f"{model}: is a shared model already; send it as it is")
    if not is_model_folder(model):
        raise InputError(f"{model}: not a model folder; name one, such as the exp/model of `plm train`")
    method, parts, _ = read_parts(model)
    acoustic, values = find_acoustic(model), own_settings(parts)
    if acoustic.kind is AcousticKind.ICEFALL and not icefall.is_onnx(acoustic.path):
        raise InputError(
            f"{model}: its TorchScript model is a program, and is not shared; use an ONNX export"
        )
    # An LM folder's weights trust the LSTM, and without it do worse than the defaults.
    if LM in parts and find_lm(model).kind is LmKind.FOLDER:
        values = {name: value for name, value in values.items() if name not in _WEIGHTS}
    cost = None
    if dev and LM in parts:
        values, cost = _tune(dev.scored or model, values, dev, jobs)
    with scratch_folder() as folder:
        held = _cut_down(model, folder)
        if values:
            write_values(folder / SETTINGS, values)
        acoustic.copy(folder / ACOUSTIC)
        orthography = read_model_folder(model)[0].get("orthography")
        write_shared_model(
            out, folder, {"method": "fused" if LM in parts else method, "orthography": orthography}
        )
    return replace(held, cost=cost)


def _cut_down(model: Path, folder: Path) -> Shared:
    """Write the model's lexicon, and what may be shared of its LM and its style, into `folder`."""
    parts, words, lone, pairs = read_parts(model)[1], set[str](), 0, 0
    if LEXICON in parts:
        write_lexicon(folder / LEXICON, lexicon := read_lexicon(parts[LEXICON]))
        words |= lexicon.keys()
    if LM in parts:
        write_arpa(trie := common_pairs(whole := load_trie(model)), folder / LM)
        words |= set(trie.words[len(SPECIAL_WORDS) :])
        lone, pairs = lone_words(whole), sum(trie.sizes[1:])
    if style := own_style(parts):
        style.shareable(words).write(folder / STYLE)
    return Shared(len(words), lone, pairs, LM in parts, None, STYLE in parts)


def _tune(model: Path, values: Mapping[str, float], dev: DevSet, jobs: int) -> tuple[dict[str, float], Cost]:
    """Tune the decoder for the model's smaller LM, starting from `values`."""
    log.info("tuning the smaller model on %s", dev.posteriors)
    (method, parts, _), acoustic = read_parts(model), find_acoustic(model)
    with _decoder(acoustic, parts, method, own_settings(parts)) as decoder:
        before = _errors(decoder, dev, jobs)
    with scratch_folder() as folder:
        _cut_down(model, folder)
        kept = {name: folder / name for name in (LM, LEXICON) if name in parts}
        with _decoder(acoustic, kept, "fused", values) as decoder:
            references = read_transcripts(dev.references)
            tuned = read_values(tune(decoder, read_posteriors(dev.posteriors), references, jobs=jobs))
            after = _errors(decoder, dev, jobs)
    return tuned, Cost(sum(before, Errors()), sum(after, Errors()), difference_interval(after, before))


def _decoder(
    acoustic: FoundAcoustic, parts: Mapping[str, Path], method: str, values: Mapping[str, float]
) -> Decoder:
    return Decoder(acoustic.tokens(), parts.get(LEXICON), parts[LM], method=method, settings=values)


def _errors(decoder: Decoder, dev: DevSet, jobs: int) -> list[Errors]:
    references, posteriors, hypotheses = read_transcripts(dev.references), read_posteriors(dev.posteriors), {}
    keys = [key for key in references if key in posteriors]
    for key, result in decoder.decode_all(posteriors, keys=keys, jobs=jobs):
        if isinstance(result, InputError):
            raise InputError(f"{dev.posteriors}: {key}: {result}")
        hypotheses[key] = decoder.plain_words(result)
    return utterance_errors(references, hypotheses)
