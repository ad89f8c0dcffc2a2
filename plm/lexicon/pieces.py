"""Sentencepiece units in place of phones."""

import io
import logging
from collections import Counter
from pathlib import Path

from plm.errors import InputError
from plm.files.atomic import atomic_write
from plm.lexicon.entries import Pronunciation
from plm.lexicon.rules import Speller
from plm.text.tokenizer_files import open_piece_model

log = logging.getLogger(__name__)

_MAX_WORD_BYTES = 1000


def train_pieces(counts: Counter[str], size: int, path: Path) -> None:
    """Write a unigram model of at most `size` pieces, or of every letter if there are more of those."""
    import sentencepiece

    words = sorted(word for word in counts if len(word.encode()) < _MAX_WORD_BYTES)
    if not words:
        raise InputError("sentencepiece has no words to learn from; give it a text")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(word for word in words for _ in range(min(counts[word], 100))),
        model_writer=model,
        vocab_size=max(size, len(set("".join(words))) + 1) + 1,  # with ▁, and then <unk>
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # the words are normalised already
        split_by_unicode_script=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    with atomic_write(path, binary=True) as file:
        file.write(model.getvalue())
    log.info("%s: %d pieces from %d words", path, len(read_pieces(path)), counts.total())


def read_pieces(path: Path) -> list[str]:
    """List a model's ordinary pieces, without <unk> and control symbols."""
    model = open_piece_model(path)
    ordinary = (i for i in range(len(model)) if not (model.is_unknown(i) or model.is_control(i)))
    return [model.id_to_piece(i) for i in ordinary]


def piece_speller(path: Path) -> Speller:
    model, known = open_piece_model(path), set(read_pieces(path))

    def spell(word: str) -> tuple[Pronunciation, list[str]]:
        pieces = tuple(model.encode(word, out_type=str))
        return pieces, [piece[0] for piece in pieces if piece not in known]

    return spell
