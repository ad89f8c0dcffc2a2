"""One way to open an n-gram model, whatever holds it."""

from collections.abc import Sequence
from pathlib import Path

from plm.errors import InputError
from plm.ngram.arpa_read import read_arpa
from plm.ngram.estimate import check_order, kneser_ney
from plm.ngram.model import DESCRIPTION_FILE, BackoffModel
from plm.ngram.store import CountStore, is_store
from plm.ngram.trie import Trie, compile_trie


def is_compiled(path: str | Path) -> bool:
    return (Path(path) / DESCRIPTION_FILE).is_file()


def _check_fixed(path: str | Path, held: int, order: int | None, cutoffs: Sequence[int] | None) -> None:
    if order not in (None, held) or any(cutoffs or ()):
        raise InputError(
            f"{path}: is a finished {held}-gram model; another order or cutoffs need a count store"
        )


def load_trie(path: str | Path, *, order: int | None = None, cutoffs: Sequence[int] | None = None) -> Trie:
    """The n-grams of a count store's Kneser-Ney model, or of an ARPA file."""
    if is_store(path):
        store = CountStore(path)
        order = store.order if order is None else order
        check_order(order)
        if order > store.order:
            raise InputError(f"{path}: holds order {store.order}; count the text again with --order {order}")
        store.verify()
        orders = [level.batches(0, level.size) for level in store.levels[:order]]
        return kneser_ney(orders, store.words, store.last_suffixes, cutoffs, keep_words=False)
    if is_compiled(path):
        raise InputError(f"{path}: is a compiled model; give the count store or ARPA file that it came from")
    if Path(path).is_dir():
        raise InputError(
            f"{path}: neither a count store nor a compiled model; `plm ngram count` makes a store"
        )
    trie = read_arpa(path)
    _check_fixed(path, len(trie.sizes), order, cutoffs)
    return trie


def load_model(
    path: str | Path, *, order: int | None = None, cutoffs: Sequence[int] | None = None
) -> BackoffModel:
    """Open a count store, an ARPA file or a compiled model.

    A store gives a model of any `order` up to its own. `cutoffs` drops the n-grams seen that often or less:
    one number per order, the last for all higher ones, as lmplz's --prune.
    """
    if not is_compiled(path):
        return compile_trie(load_trie(path, order=order, cutoffs=cutoffs))
    model = BackoffModel.open(path)
    _check_fixed(path, model.order, order, cutoffs)
    return model
