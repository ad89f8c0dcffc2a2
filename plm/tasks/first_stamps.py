"""The options of a version-1 stamp, which holds only a digest of them as release 0.3.0 had them."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any

from plm.tasks.digests import digest_of

# The fields that each stamped class had then. Add nothing here: a new field counts only once it is set.
_FIELDS = {
    "AcousticOptions": "width fine_blocks coarse_blocks kernel front_channels conformer hours max_epochs "
    "batch_seconds learning_rate weight_decay dropout stretch warp time_masking frequency_masking "
    "consistency average encoder encoder_layers encoder_rate seed",
    "CorpusOptions": "train dev test transcripts suffix speaker tiers exclude held_out held_out_max_seconds "
    "held_out_min_words keep_speakers_apart",
    "FeatureOptions": "sample_rate mel_bins speeds",
    "FirstPassOptions": "order cutoffs",
    "G2pOptions": "method rules rule_table pieces piece_model",
    "IntentOptions": "units layers epochs seed lm mishearing counts",
    "LanguageOptions": "spelling name babel g2p",
    "LatticeLmOptions": "units layers text_epochs lattice_epochs seed",
    "LmOptions": "units effort swap word_order phone_order seed passes max_symbols",
    "Normaliser": "lang marks strip_accents replacements respellings letters tone_marks tones "
    "writing_system sources",
    "ReportOptions": "audio max_utterances max_audio_minutes",
    "SnipsTextOptions": "share shard seed",
    "SourceRules": "replacements respellings",
    "SynthesisOptions": "model bfloat16 voices variants speed pitch snr seed",
    "TextOptions": "max_words block",
}


def default_of(option: Field[Any]) -> Any:
    return option.default if option.default_factory is MISSING else option.default_factory()


def first_digest(options: Mapping[str, Any]) -> str:
    return digest_of(_as_then(options))


def _as_then(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_then(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_as_then, value)]
    if not is_dataclass(value):
        return value
    had = _FIELDS.get(type(value).__name__)
    then = {
        option.name: _as_then(getattr(value, option.name))
        for option in fields(value)
        if had is None or option.name in had.split() or getattr(value, option.name) != default_of(option)
    }
    return then | {"marks": ""} if then.get("marks", "") is None else then  # it could not be left open
