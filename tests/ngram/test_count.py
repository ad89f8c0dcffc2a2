import bz2
import gzip
import lzma
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plm.errors import InputError
from plm.files.lines import read_lines
from plm.ngram import tokenise
from plm.ngram.count import count_files, count_sentences
from plm.ngram.load import load_model
from plm.ngram.model import BOS, EOS, SPECIAL_WORDS
from plm.ngram.store import write_store
from plm.text.words import split_words
from tests.ngram import reference


def contents(store):
    return {file.name: file.read_bytes() for file in store.path.iterdir()}


def walked(store):
    return {
        tuple(store.words[i] for i in ngram): count
        for ngrams, counts in store.walk(store.order)
        for ngram, count in zip(ngrams, counts, strict=True)
    }


def test_the_store_holds_every_count_and_each_historys_sums(tmp_path):
    sentences = reference.random_text(0, lines=1200, vocabulary=600)
    store = count_sentences(sentences, tmp_path / "store", order=3)
    raw, adjusted = reference.counts(sentences, 3)
    assert walked(store) == raw
    ids = {word: i for i, word in enumerate(store.words)}
    successors = defaultdict(list)
    for ngram in raw:
        successors[ngram[:-1]].append(ngram)
    for ngram in raw:
        entry = store.find([ids[word] for word in ngram])
        assert (entry.raw, entry.adjusted) == (raw[ngram], adjusted[ngram])
        assert len(entry.successors) == len(successors[ngram])
        assert (store.find([ids[word] for word in reversed(ngram)]) is None) == (ngram[::-1] not in raw)
        if len(entry.successors) > 1:
            for sums, table in zip(
                store.levels[len(ngram)].sums(entry.successors), (raw, adjusted), strict=True
            ):
                counts = [table[longer] for longer in successors[ngram]]
                assert sums.tolist() == [sum(counts), *(Counter(counts)[k] for k in range(1, 9))]


@pytest.mark.parametrize(("order", "memory", "jobs"), [(1, 3000, 1), (4, 50_000, 2), (8, 2_000_000, 3)])
def test_memory_and_threads_do_not_change_the_store(tmp_path, order, memory, jobs):
    sentences = reference.random_text(1, lines=15_000, vocabulary=3000)
    text = reference.write_text(tmp_path / "text", sentences)
    tight = count_files([text], tmp_path / "tight", order=order, memory=memory, jobs=jobs)
    assert contents(tight) == contents(count_sentences(sentences, tmp_path / "roomy", order=order))


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_merging_stores_and_text_equals_counting_them_together(tmp_path, order):
    first, second = reference.random_text(2, 9000, 300), reference.random_text(3, 100, 900)
    count_sentences(first, tmp_path / "first", order=5)
    count_sentences(second, tmp_path / "second", order=order)
    text = reference.write_text(tmp_path / "text", [["w0", "new", "w1"]])
    merged = count_files([tmp_path / "first", text, tmp_path / "second"], tmp_path / "first", order=order)
    together = count_sentences([*first, ["w0", "new", "w1"], *second], tmp_path / "all", order=order)
    assert contents(merged) == contents(together)


def test_counts_beyond_32_bits_survive_storing_and_merging(tmp_path):
    most = 2**31 - 1
    windows = np.repeat([[BOS, 3, 0, most], [EOS, 0, 3, most], [3, EOS, BOS, most]], 5, axis=0)
    (tmp_path / "store").mkdir()
    write_store(tmp_path / "store", [windows.astype(np.int32)], [*SPECIAL_WORDS, "a"], 2)
    assert count_files([tmp_path / "store"] * 2, tmp_path / "twice", order=2).find([3, EOS]).raw == 10 * most


PIECES = ["a", "e", "é", "\u0301", "longerword", "\ufeff", *" \t\n\r\x0b\x1c\x85\xa0\u2028\u3000", "\r\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(1, 30))
def test_the_tokeniser_reads_as_the_rest_of_plm_does(tmp_path_factory, pieces, block):
    path = tmp_path_factory.getbasetemp() / "pieces.txt"
    path.write_bytes("".join(pieces).encode())
    vocabulary = tokenise.WordNumbering(skip_symbols=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenise, "_BLOCK_BYTES", block)
        ids = [i for batch in tokenise.Tokeniser(vocabulary).read(path) for i in batch]
    words = list(vocabulary.ids)
    assert [words[i] for i in ids] == [
        w for _, line in read_lines(path) for w in [*split_words(line), "</s>"]
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a b\r\nc <unk>\n", "text:2: <unk> is reserved"),
        (b"a\n" * 600_000 + b"caf\xe9\n", "text:600001: not UTF-8"),
        ("a b\n".encode("utf-16-le"), "text:1: not UTF-8"),
        (b"\n \n", "no words"),
        (gzip.compress(b"a b c\n" * 100)[:-9], "cut short"),
    ],
    ids=["reserved", "latin-1", "utf-16", "empty", "truncated"],
)
def test_bad_text_is_placed_and_leaves_the_old_store(tmp_path, data, message):
    before = contents(store := count_sentences([["a"]], tmp_path / "store", order=2))
    (tmp_path / "text").write_bytes(data)
    with pytest.raises(InputError, match=message):
        count_files([tmp_path / "text"], store.path, order=2)
    assert contents(store) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["store", "text"]


def test_reserved_symbols_can_be_skipped(tmp_path):
    text = reference.write_text(tmp_path / "text", [["<s>", "a", "<unk>", "b", "</s>"]])
    skipped = count_files([text], tmp_path / "skipped", order=3, skip_symbols=True)
    assert contents(skipped) == contents(count_sentences([["a", "b"]], tmp_path / "clean", order=3))


def test_a_changed_bit_is_noticed(tmp_path):
    file = count_sentences(reference.random_text(0), tmp_path / "store", order=2).path / "2.entries"
    data = bytearray(file.read_bytes())
    data[5] ^= 4
    file.write_bytes(data)
    with pytest.raises(InputError, match=r"2\.entries"):
        load_model(tmp_path / "store")


def test_real_text_takes_under_three_and_a_half_bytes_an_ngram(tmp_path, shared):
    store = count_files([shared / "bench/swahili/lm_news.txt"], tmp_path / "store", order=4)
    assert sum(map(len, contents(store).values())) < 3.5 * sum(level.size for level in store.levels)


@pytest.mark.parametrize("compression", [gzip, bz2, lzma])
def test_compressed_text_counts_as_plain_text_does(tmp_path, compression):
    text = reference.write_text(tmp_path / "text", reference.random_text(4))
    (tmp_path / "packed").write_bytes(compression.compress(text.read_bytes()))
    packed = count_files([tmp_path / "packed"], tmp_path / "from packed", order=3)
    assert contents(packed) == contents(count_files([text], tmp_path / "from plain", order=3))


def test_shards_of_phones_with_different_inventories_merge_to_the_counts_of_order_8(tmp_path):
    random = np.random.default_rng(5)
    shards = [
        [random.choice(phones.split(), random.integers(30)).tolist() for _ in range(150)]
        for phones in ("a t͡ʃ ŋ", "ɓ ŋ a", "iː ɗ")
    ]
    paths = [count_sentences(shard, tmp_path / str(i), order=8).path for i, shard in enumerate(shards)]
    store = count_files(paths, tmp_path / "merged", order=8, memory=100_000)
    sentences = [sentence for shard in shards for sentence in shard]
    assert contents(store) == contents(count_sentences(sentences, tmp_path / "together", order=8))
    assert walked(store) == reference.counts(sentences, 8)[0]
