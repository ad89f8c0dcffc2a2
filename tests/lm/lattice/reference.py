"""The LatticeLSTM as published: one node at a time, with autograd."""

import numpy as np
import torch


def node_by_node(layer, inputs, graph):
    lstm = layer.lstm
    read, reader = (graph.target, graph.source) if layer.backward else (graph.source, graph.target)
    nodes = range(len(graph.words))
    outputs, cells = {}, {}
    for node in reversed(nodes) if layer.backward else nodes:
        output = cell = inputs.new_zeros(lstm.hidden_size)
        edges = np.flatnonzero(reader == node)
        for edge in edges:
            share = graph.weight[edge] / graph.weight[edges].sum()
            output, cell = output + share * outputs[read[edge]], cell + share * cells[read[edge]]
        sums = (
            lstm.weight_ih_l0 @ inputs[node] + lstm.bias_ih_l0 + lstm.weight_hh_l0 @ output + lstm.bias_hh_l0
        )
        i, f, g, o = sums.chunk(4)
        cells[node] = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        outputs[node] = o.sigmoid() * cells[node].tanh()
    return torch.stack([outputs[node] for node in nodes])


def one_at_a_time(layer, inputs, graphs):
    parts = inputs.split([len(graph.words) for graph in graphs])
    return torch.cat([node_by_node(layer, part, graph) for part, graph in zip(parts, graphs, strict=True)])
