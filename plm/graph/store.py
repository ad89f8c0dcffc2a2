"""A graph's folder: the k2 graph, its words and pronunciations, and a description."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.formats import Format
from plm.graph.network import WordNetwork, sentence_arcs
from plm.graph.process import K2Process
from plm.graph.vocabulary import FIRST_SYMBOLS, LAST_SYMBOLS, GraphLexicon, boundary_label
from plm.lattice.formats.torch_file import matches_checksums
from plm.lattice.lattice import EPSILON, PHONE_LM, WORD_LM, Label
from plm.lexicon.entries import read_lexicon, write_lexicon
from plm.text.symbols import read_symbols, write_symbols
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)

FORMAT = Format("decoding graph", 1)
DESCRIPTION, FSA, LEXICON, WORDS = "graph.json", "HLG.pt", "lexicon.txt", "words.txt"
SMALLER_GRAPH = "a pruned or lower-order LM, or a smaller lexicon, needs less memory"


@dataclass(frozen=True)
class StoredGraph:
    fsa: Path
    lm_column: str  # the lattice column that the graph's scores fill
    tokens: Tokens
    labels: list[Label]  # by the `entries` attribute of the arcs


def write_graph(
    out: str | Path, process: K2Process, vocabulary: GraphLexicon, network: WordNetwork, lm_column: str
) -> None:
    tokens = vocabulary.tokens
    arcs, entries, contexts = sentence_arcs(network, boundary_label(tokens))
    words = np.concatenate([[0], vocabulary.word + len(FIRST_SYMBOLS)], dtype=np.int32)[entries]
    words[arcs[:, 2] == -1] = -1
    log.info("composing %d arcs with the CTC topology", len(arcs))
    with atomic_folder(out, marker=DESCRIPTION) as folder:
        size = process.call(
            "compile",
            doing=f"building {out}",
            advice=SMALLER_GRAPH,
            path=str(folder / FSA),
            num_tokens=len(tokens),
            arcs=arcs,
            aux_labels=words,
            entries=entries,
            contexts=contexts,
        )
        write_lexicon(folder / LEXICON, vocabulary.lexicon)
        write_symbols(folder / WORDS, [*FIRST_SYMBOLS, *vocabulary.lexicon, *LAST_SYMBOLS])
        FORMAT.write(
            folder / DESCRIPTION,
            lm=lm_column,
            **size,
            words=len(vocabulary.lexicon),
            pronunciations=len(vocabulary.word),
            pronunciations_left_out=vocabulary.left_out,
            blank=tokens.blank,
            boundary=tokens.boundary,
            tokens=tokens.symbols,
        )
    log.info("%s: %d words, %d states, %d arcs", out, len(vocabulary.lexicon), size["states"], size["arcs"])


def read_graph(folder: str | Path) -> StoredGraph:
    folder = Path(folder)
    fields = FORMAT.read(folder / DESCRIPTION)
    lexicon = read_lexicon(folder / LEXICON)
    labels = [EPSILON, *(Label(word, variant) for word, variants in lexicon.items() for variant in variants)]
    symbols, columns = fields.get("tokens"), [fields.get("blank"), fields.get("boundary", -1) or 0]
    if (
        fields.get("lm") not in (WORD_LM, PHONE_LM)
        or not (isinstance(symbols, list) and all(isinstance(symbol, str) for symbol in symbols))
        or not all(type(column) is int and 0 <= column < len(symbols) for column in columns)
        or fields.get("pronunciations") != len(labels) - 1
        or list(read_symbols(folder / WORDS).values()) != [*FIRST_SYMBOLS, *lexicon, *LAST_SYMBOLS]
    ):
        raise InputError(f"{folder}: its files are incomplete or do not match; build the graph again")
    if not matches_checksums(folder / FSA, math.inf):
        raise InputError(f"{folder / FSA}: is missing, cut short or damaged; build the graph again")
    tokens = Tokens(tuple(symbols), fields["blank"], fields["boundary"])
    return StoredGraph(folder / FSA, fields["lm"], tokens, labels)
