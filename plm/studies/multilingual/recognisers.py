"""The work of the recognition tasks: a subset of text, an LM of it, and one system tuned and scored."""

import tempfile
from pathlib import Path
from typing import Any

from plm.acoustic.posteriors import read_posteriors
from plm.errors import InputError
from plm.graph.wfst import build_wfst
from plm.lexicon.entries import read_lexicon
from plm.lm.options import LmOptions
from plm.lm.text import read_word_text
from plm.lm.train import train_lm
from plm.pipeline.batch import decode_file
from plm.pipeline.decoder import Decoder
from plm.pipeline.language_models import graph_model
from plm.pipeline.tune import tune
from plm.scoring.rates import word_errors
from plm.studies.multilingual.text import subset, text_length, write_sentences
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts

TOKENS, LEXICON = "tokens.txt", "lexicon.txt"
SPEECH_FILES = (TOKENS, "dev.npz", "dev.txt", "test.npz", "test.txt")
HYPOTHESES, SETTINGS = "test.txt", "settings.json"


def write_subset(text: Path, words: int | None, out: Path) -> dict[str, Any]:
    sentences = [tuple(sentence) for sentence in read_word_text([text]).sentences()]
    chosen = subset(sentences, words) if words else sentences
    write_sentences(out, chosen)
    return {"words": text_length(chosen)}


def train(
    text: Path, lexicon: Path | None, out: Path, options: LmOptions, init: Path | None, ipa: Path | None
) -> dict[str, Any]:
    lm = train_lm([text], lexicon, out, options, init=init, ipa=ipa, always_adapt=True)
    return {"training": lm.description["training"]}


def recognise(speech: Path, lexicon: Path | None, lm: Path | None, method: str, out: Path) -> dict[str, Any]:
    """Tune on dev, then decode test once. `method` is a decoder's, or `wfst_lexicon`."""
    with tempfile.TemporaryDirectory(prefix="plm-") as scratch:
        graph = None
        if method.startswith("wfst"):
            assert lexicon
            assert lm
            graph, model = Path(scratch) / "graph", graph_model(lm, "wfst")
            tokens, entries = read_tokens(speech / TOKENS), read_lexicon(lexicon)
            build_wfst(tokens, entries, model, graph, extra_words=method == "wfst_lexicon")
        with Decoder(
            speech / TOKENS, lexicon, lm, method="wfst" if graph else method, graph=graph
        ) as decoder:
            if lm:
                dev = read_posteriors(speech / "dev.npz"), read_transcripts(speech / "dev.txt")
                tune(decoder, *dev).write(out / SETTINGS)
            report = decode_file(decoder, speech / "test.npz", out / HYPOTHESES)
    if report.failed:
        raise InputError(next(iter(report.failed.values())))
    return {
        "wer": word_errors(read_transcripts(speech / "test.txt"), read_transcripts(out / HYPOTHESES)).rate
    }
