from itertools import groupby, product

import torch

from plm.acoustic.loss import ctc


def test_ctc_with_costs_is_the_sum_over_every_alignment():
    torch.manual_seed(0)
    logits, costs = torch.randn(5, 2, 3, requires_grad=True), 3 * torch.rand(5, 2)
    targets, lengths, outputs = [[1, 1], [2]], [5, 3], logits.log_softmax(2)
    expected = 0
    for one, (target, length) in enumerate(zip(targets, lengths, strict=True)):
        scores = [
            sum(
                outputs[frame, one, token] - bool(token) * costs[frame, one]
                for frame, token in enumerate(path)
            )
            for path in product(range(3), repeat=length)
            if [token for token, _ in groupby(path) if token] == target
        ]
        expected = expected - torch.stack(scores).logsumexp(0)
    found = ctc(outputs, torch.tensor([1, 1, 2]), torch.tensor(lengths), torch.tensor([2, 1]), 0, costs)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, logits, retain_graph=True) for loss in (found, expected))
    )
