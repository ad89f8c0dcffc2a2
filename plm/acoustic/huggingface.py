"""Hugging Face CTC models: wav2vec2 and its relatives, and MMS with its adapter for each language."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from plm.acoustic.foreign import ForeignModel, measure, plain_tokens
from plm.acoustic.hub import load_pretrained, model_file, transformers
from plm.errors import InputError
from plm.files.lines import read_json
from plm.text.symbols import BOUNDARY
from plm.training.device import best_device, has_fast_bfloat16

_CHOICES_SHOWN = 8


def open_ctc_model(name: str, lang: str | None, *, bfloat16: bool = False) -> ForeignModel:
    vocabulary, tokenizer = _table(name, "vocab.json"), _table(name, "tokenizer_config.json")
    if not vocabulary:
        raise InputError(f"{name}: has no vocab.json; name a model that was fine-tuned with CTC")
    adapter = None
    if all(isinstance(value, dict) for value in vocabulary.values()):
        adapter = _choose_language(name, list(vocabulary), lang)
        vocabulary = vocabulary[adapter]
    if not all(isinstance(index, int) for index in vocabulary.values()):
        raise InputError(f"{name}: vocab.json must map each token to its id; copy the model again")
    network, device = _network(name, adapter), best_device()
    extractor = load_pretrained(transformers().AutoFeatureExtractor, name)
    dtype = torch.bfloat16 if bfloat16 and has_fast_bfloat16(device) else torch.float32
    network.to(device, dtype)

    @torch.no_grad()
    def scorer(samples: np.ndarray) -> np.ndarray:
        inputs = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        return network(**inputs.to(device, dtype)).logits[0].float().cpu().numpy()

    hop, outputs = measure(scorer, extractor.sampling_rate, name)
    blank = network.config.pad_token_id
    if adapter or blank is None:  # the configuration describes one language only
        blank = vocabulary.get(_mark(tokenizer, "pad_token", "<pad>") or "", blank)
    if blank not in range(outputs):
        raise InputError(f"{name}: pad_token_id in config.json must be the blank's id, not {blank}")
    recase = str.lower if tokenizer.get("do_lower_case") else str
    symbols = {index: recase(symbol) for symbol, index in vocabulary.items()}
    boundary = _mark(tokenizer, "word_delimiter_token", BOUNDARY)
    # Outputs past the vocabulary are marks that the tokenizer added, such as <s>.
    tokens = plain_tokens([symbols.get(index) for index in range(outputs)], blank, boundary, name)
    return ForeignModel(scorer, tokens, extractor.sampling_rate, hop)


def _table(name: str, file: str) -> dict[str, Any]:
    """Read directly, since the phoneme tokenizer would need a speech synthesiser just to list its tokens."""
    table = read_json(path) if (path := model_file(name, file)) else {}
    if not isinstance(table, dict):
        raise InputError(f"{path}: expected one JSON object; copy the model again")
    return table


def _mark(tokenizer: dict[str, Any], key: str, default: str) -> str | None:
    value = tokenizer.get(key, default)
    return value.get("content") if isinstance(value, dict) else value


def _choose_language(name: str, languages: list[str], lang: str | None) -> str:
    if lang in languages or (lang is None and len(languages) == 1):
        return lang or languages[0]
    choices = languages
    if lang and len(languages) > _CHOICES_SHOWN:
        variants = [code for code in languages if code.startswith(lang)]  # such as srp-script_latin
        choices = variants or get_close_matches(lang, languages, _CHOICES_SHOWN, 0)
    shown = ", ".join(choices[:_CHOICES_SHOWN])
    if len(languages) > _CHOICES_SHOWN:
        shown = f"the {len(languages)} in its vocab.json, such as {shown}"
    problem = f"has no adapter for {lang!r}" if lang else "has an adapter for each language"
    raise InputError(f"{name}: {problem}; give --lang one of {shown}")


def _network(name: str, adapter: str | None) -> Any:
    network, report = load_pretrained(
        transformers().AutoModelForCTC,
        name,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    # transformers would fill these with random numbers. The mask's embedding serves only in training.
    if missing := [key for key in report["missing_keys"] if not key.endswith("masked_spec_embed")]:
        raise InputError(
            f"{name}: its weights lack {min(missing)}; name a model that was fine-tuned with CTC"
        )
    if adapter and getattr(network.config, "adapter_attn_dim", None):
        try:
            network.load_adapter(adapter, use_safetensors=True)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{name}: adapter.{adapter}.safetensors is missing or damaged; copy it again"
            ) from error
    return network.eval()
