import pytest
import torch

from plm.lattice.build import sentence_lattice
from plm.lattice.nodes import word_graph
from plm.lm.lattice.batch import make_batch
from plm.lm.lattice.lstm import LatticeLstm
from tests.lattice.examples import random_lattice
from tests.lm.lattice.reference import one_at_a_time

CPU = torch.device("cpu")
SENTENCES = [word_graph(sentence_lattice(["w"] * length)) for length in (7, 0, 3, 12)]
LATTICES = [word_graph(random_lattice(seed)) for seed in range(30)]


def outputs_and_gradients(run, layer, nodes):
    generator = torch.Generator().manual_seed(1)
    dtype = layer.lstm.bias_ih_l0.dtype
    inputs = torch.randn(nodes, 5, generator=generator, dtype=dtype, requires_grad=True)
    outputs = run(inputs)
    weights = torch.randn(outputs.shape, generator=generator, dtype=dtype)
    return outputs, *torch.autograd.grad((outputs * weights).sum(), [inputs, *layer.parameters()])


@pytest.fixture(params=[False, True], ids=["forward", "backward"])
def layer(request):
    torch.manual_seed(0)
    return LatticeLstm(5, 8, backward=request.param)


@pytest.mark.parametrize("method", ["forward", "on_paths"])
def test_on_single_paths_it_is_torchs_lstm(layer, method):
    batch = make_batch(SENTENCES, CPU)
    turn = (lambda rows: rows.flip(0)) if layer.backward else (lambda rows: rows)

    def plain(inputs):
        parts = inputs.split([len(graph.words) for graph in SENTENCES])
        return torch.cat([turn(layer.lstm(turn(part))[0]) for part in parts])

    ours = outputs_and_gradients(lambda inputs: getattr(layer, method)(inputs, batch), layer, len(batch.word))
    torch.testing.assert_close(ours, outputs_and_gradients(plain, layer, len(batch.word)))


def test_batching_by_level_equals_going_node_by_node(layer):
    layer, batch = layer.double(), make_batch(LATTICES, CPU)
    assert len(batch.sweeps[layer.backward].sizes) < max(len(graph.words) for graph in LATTICES)
    ours = outputs_and_gradients(lambda inputs: layer(inputs, batch), layer, len(batch.word))
    plain = outputs_and_gradients(
        lambda inputs: one_at_a_time(layer, inputs, LATTICES), layer, len(batch.word)
    )
    torch.testing.assert_close(ours, plain, atol=1e-6, rtol=1e-6)


def test_mixed_precision_stays_close(layer):
    batch = make_batch(LATTICES, CPU)

    def mixed(inputs):
        with torch.autocast("cpu", torch.bfloat16):
            return layer(inputs, batch)

    exact = outputs_and_gradients(lambda inputs: layer(inputs, batch), layer, len(batch.word))
    for rough, value in zip(outputs_and_gradients(mixed, layer, len(batch.word)), exact, strict=True):
        assert (rough - value).norm() < 0.02 * value.norm()
