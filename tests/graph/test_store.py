import json
import os
import random
import shutil
from pathlib import Path

import pytest
import torch

from plm.errors import InputError
from plm.graph.store import read_graph
from plm.graph.vocabulary import boundary_label, label_columns
from tests.damage import fuzz

SAMPLE = Path(__file__).parent / "samples" / "graph-v1"


@pytest.fixture
def graph(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "graph")


@pytest.mark.parametrize("name", ["graph.json", "lexicon.txt", "words.txt"])
def test_damaged_text_is_harmless_or_refused(graph, name):
    expected = [label.word for label in read_graph(SAMPLE).labels]

    def read(_):
        stored = read_graph(graph)
        assert [label.word for label in stored.labels] == expected
        assert sorted(label_columns(stored.tokens)) == list(range(len(stored.tokens)))
        boundary_label(stored.tokens)

    fuzz(graph / name, (SAMPLE / name).read_bytes(), read, 60)


def test_a_changed_bit_never_reaches_k2(graph):
    def arrays(path):
        return {name: torch.as_tensor(x).tolist() for name, x in torch.load(path, weights_only=True).items()}

    whole, rng, expected = (SAMPLE / "HLG.pt").read_bytes(), random.Random(0), arrays(SAMPLE / "HLG.pt")
    refused = 0
    for _ in range(60 * int(os.environ.get("PLM_FUZZ", 1))):
        data = bytearray(whole)
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        (graph / "HLG.pt").write_bytes(data)
        try:
            found = arrays(read_graph(graph).fsa)
        except (InputError, RuntimeError):  # the worker reports torch's own refusal
            refused += 1
        else:
            assert found == expected
    assert refused > 20


def test_a_newer_graph_says_so(graph):
    fields = json.loads((graph / "graph.json").read_text())
    (graph / "graph.json").write_text(json.dumps(fields | {"version": 99}))
    with pytest.raises(InputError, match=r"version 99 is newer.*upgrade plm"):
        read_graph(graph)


def test_a_tensor_marked_as_a_folder_is_refused(graph):
    data = bytearray((SAMPLE / "HLG.pt").read_bytes())
    entry = data.rindex(b"PK\x01\x02", 0, data.rindex(b"data/0"))
    data[entry + 38] |= 0x10
    (graph / "HLG.pt").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_graph(graph)
