"""One way to open an n-gram model, whatever holds it."""

from collections.abc import Sequence
from pathlib import Path

from plm.errors import InputError
from plm.ngram.arpa_read import read_arpa
from plm.ngram.estimate import estimate
from plm.ngram.kenlm_binary import MAGIC as KENLM_MAGIC
from plm.ngram.mixture import is_mixture, merge, read_mixture
from plm.ngram.model import DESCRIPTION_FILE, BackoffModel
from plm.ngram.options import ModelOptions
from plm.ngram.store import CountStore, is_store
from plm.ngram.trie import Trie, compile_trie

_OTHER_TOOLS = {
    b"\xd6\xfd\xb2\x7e": "an FST, such as Kaldi's G.fst",
    b"\0B<ConstArpaLm>": "Kaldi's G.carpa",
    b"PK\x03\x04": "a zip or .pt file, such as icefall's G.pt",
    KENLM_MAGIC: "a KenLM binary, which only the beam search reads",
}


def is_compiled(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION_FILE).is_file()


def _check_fixed(path: str | Path, held: int, options: ModelOptions) -> None:
    if options.order not in (None, held) or any(options.cutoffs or ()) or options.smoothing != "kn":
        raise InputError(
            f"{path}: is a finished {held}-gram model; another order, smoothing or cutoffs need a count store"
        )


def _refuse_other_tools(path: Path) -> None:
    if not path.is_file():  # a pipe can be read only once
        return
    with path.open("rb") as file:
        head = file.read(64)
    for magic, kind in _OTHER_TOOLS.items():
        if head.startswith(magic):
            raise InputError(f"{path}: is {kind}; give the ARPA file that it was made from")


def load_trie(
    path: str | Path, *, order: int | None = None, cutoffs: Sequence[int] | None = None, smoothing: str = "kn"
) -> Trie:
    """The n-grams of a count store's whole model, of a mixture or of an ARPA file."""
    options = ModelOptions(smoothing, order, cutoffs)
    if is_store(path):
        return estimate(CountStore(path), options)
    if is_mixture(path):
        parts = read_mixture(path, options)
        tries = [load_trie(part.path, **vars(part.options)) for part in parts]
        return merge(tries, [part.weight for part in parts])
    if is_compiled(path):
        raise InputError(f"{path}: is a compiled model; give the count store or ARPA file that it came from")
    if Path(path).is_dir():
        raise InputError(
            f"{path}: neither a count store nor a compiled model; `plm ngram count` makes a store"
        )
    _refuse_other_tools(Path(path))
    trie = read_arpa(path)
    _check_fixed(path, len(trie.sizes), options)
    return trie


def load_model(
    path: str | Path, *, order: int | None = None, cutoffs: Sequence[int] | None = None, smoothing: str = "kn"
) -> BackoffModel:
    """Open, as a whole model, a count store, a mixture, an ARPA file or a compiled model.

    A store gives a model of any `order` up to its own. `cutoffs` drops the n-grams seen that often or less:
    one number per order, the last for all higher ones, as lmplz's --prune.
    """
    if not is_compiled(path):
        return compile_trie(load_trie(path, order=order, cutoffs=cutoffs, smoothing=smoothing))
    model = BackoffModel.open(path)
    _check_fixed(path, model.order, ModelOptions(smoothing, order, cutoffs))
    return model
