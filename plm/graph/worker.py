"""The program that runs k2, and the messages it exchanges over its standard input and output.

k2 often lives in an older environment than plm. So this file is run as a script, needs only Python
3.10, NumPy, torch and k2, and imports nothing from plm.
"""

import io
import json
import os
import sys
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np

Message = dict[str, Any]  # values are arrays of numbers, or anything that JSON holds

# Whole numbers on a graph's arcs, besides the label and the word. See docs/graphs.md.
ATTRIBUTES = ("entries", "contexts")


def send(stream: IO[bytes], message: Message) -> None:
    """Write a line of JSON, then the bytes of each array."""
    arrays = {k: np.ascontiguousarray(v) for k, v in message.items() if isinstance(v, np.ndarray)}
    fields = {k: v for k, v in message.items() if k not in arrays}
    layout = {k: (v.dtype.str, v.shape) for k, v in arrays.items()}
    stream.write(json.dumps([fields, layout]).encode() + b"\n")
    for array in arrays.values():
        stream.write(array.reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: Any) -> Message:
    """Read what `send` wrote, or raise EOFError."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    message, layout = json.loads(line)
    for name, (dtype, shape) in layout.items():
        array = message[name] = np.empty(shape, dtype)
        if stream.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
            raise EOFError
    return message


class _Server:
    """Each public method answers one kind of request. Arcs are k2's: source, target, label, score bits."""

    def __init__(self) -> None:
        import k2  # here, not at the top: plm imports this file for `send` and `receive`
        import torch

        self.k2, self.torch = k2, torch
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)

    def _fsa(self, arcs: np.ndarray, **attributes: np.ndarray) -> Any:
        fsa = self.k2.Fsa(self.torch.from_numpy(arcs))
        for name, values in attributes.items():
            setattr(fsa, name, self.torch.from_numpy(values))
        return self.k2.arc_sort(fsa)

    def _arrays(self, fsa: Any, *names: str) -> Message:
        tensors = {"arcs": fsa.arcs.values()} | {name: getattr(fsa, name) for name in names}
        return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}

    def _save(self, graph: Any, path: str) -> Message:
        self.torch.save(graph.as_dict(), data := io.BytesIO())  # given a file, torch hides why a write failed
        try:
            Path(path).write_bytes(data.getbuffer())
        except OSError as error:
            return {"errno": error.errno, "path": path}
        return {"states": graph.shape[0], "arcs": graph.num_arcs}

    def _device(self) -> str:
        k2, torch = self.k2, self.torch
        if not (getattr(k2, "with_cuda", False) and torch.cuda.is_available()):
            return "cpu"
        major, _ = torch.cuda.get_device_capability()
        if not any(name.rstrip("af")[:-1] == f"sm_{major}" for name in torch.cuda.get_arch_list()):
            return "cpu"  # the card is newer than this torch
        try:
            k2.arc_sort(k2.ctc_topo(2, device="cuda")).scores.sum().item()
        except RuntimeError:
            return "cpu"
        return "cuda"

    def compose(self, tree: np.ndarray, entries: np.ndarray, model: np.ndarray) -> Message:
        """Compose two acceptors; the first one's arcs carry `entries`."""
        return self._arrays(self.k2.intersect(self._fsa(tree, entries=entries), self._fsa(model)), "entries")

    def compile(self, path: str, num_tokens: int, arcs: np.ndarray, **attributes: np.ndarray) -> Message:
        """Put the CTC topology in front of a transducer from tokens to words, and save the result."""
        k2 = self.k2
        graph = k2.arc_sort(k2.connect(self._fsa(arcs, **attributes)))
        graph = k2.compose(k2.ctc_topo(num_tokens - 1), graph)
        graph = k2.arc_sort(graph)
        return self._save(graph, path)

    def save(self, path: str, arcs: np.ndarray, **attributes: np.ndarray) -> Message:
        """Save a transducer as it is."""
        return self._save(self._fsa(arcs, **attributes), path)

    def load(self, path: str, num_tokens: int, num_entries: int) -> Message:
        with Path(path).open("rb") as file:
            graph = self.k2.Fsa.from_dict(self.torch.load(file, map_location="cpu", weights_only=True))
        if graph.labels.max() >= num_tokens or graph.entries.max() > num_entries:  # k2 does not check
            raise ValueError("the graph does not match the files beside it")
        self.device = self._device()
        graph.lm_scores = graph.scores.clone()
        self.graph = self.k2.create_fsa_vec([graph]).to(self.device)
        self.weights = [1.0, 0.0]
        return {"device": self.device}

    def decode(self, logp: np.ndarray, lengths: list[int], weights: list[float], **beams: Any) -> Message:
        """Frame-level lattices, end to end, for a padded batch; `splits` tells where each begins."""
        k2, torch, graph = self.k2, self.torch, self.graph
        if weights != self.weights:
            graph.scores = graph.lm_scores * weights[0] + (graph.entries > 0) * weights[1]
            self.weights = weights
        segments = torch.tensor([(i, 0, n) for i, n in enumerate(lengths)], dtype=torch.int32)
        dense = k2.DenseFsaVec(torch.from_numpy(logp).to(self.device), segments)
        lattices = k2.intersect_dense_pruned(graph, dense, **beams)
        splits = lattices.arcs.row_splits(2)[lattices.arcs.row_splits(1).long()]
        return self._arrays(lattices, "lm_scores", *ATTRIBUTES) | {"splits": splits.tolist()}


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever k2 prints must stay out of the replies
    warnings.simplefilter("ignore")
    server = _Server()
    send(replies, {})
    while True:
        try:
            request = receive(sys.stdin.buffer)
        except EOFError:
            return
        send(replies, getattr(server, request.pop("call"))(**request))


if __name__ == "__main__":
    _serve()
