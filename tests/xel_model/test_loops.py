"""The loops that Numba compiles, each against a library that does the same more slowly."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

import numpy as np
import pytest
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Postfix, Prefix
from safetensors.numpy import save_file
from scipy.special import expit
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from tests.helpers import both_ways
from xel_model.key_table import KeyTable
from xel_model.storage.columns import Columns
from xel_model.text.characters import Lines
from xel_model.text.likeness import LONGEST_COMPARED, compare_names
from xel_model.text.tokens import Tokens
from xel_model.text.word_cache import WordCache
from xel_model.vector_math import silu, unit_rows, widened
from xel_model.vectors.sources import find_sources, store_vocabulary
from xel_model.vectors.vocabulary import Vocabulary


def test_a_table_numbers_keys_as_a_dict_does():
    def check():
        rng, table, numbers = np.random.default_rng(0), KeyTable(), {}
        for size in (0, 1, 2, 50, 3000, 3000):
            keys = rng.integers(-size, size + 1, size) << rng.choice([0, 40, 52])
            assert table.find(keys).tolist() == [numbers.get(key, -1) for key in keys.tolist()]
            known, (added, new) = len(numbers), table.add(keys.view(np.uint64))
            assert added.tolist() == [numbers.setdefault(key, len(numbers)) for key in keys.tolist()]
            assert keys[new].tolist() == list(numbers)[known:]
        return len(table)

    assert min(both_ways(check)) > 3000


def test_names_are_as_alike_as_rapidfuzz_finds_them():
    rng, rows = random.Random(0), np.arange(400)
    first, second = (
        ["".join(rng.choices("ab é中😀"[: rng.randint(2, 6)], k=rng.randrange(rng.choice([4, 12, 80])))) for _ in rows]
        for _ in range(2)
    )
    pairs = [(one[:LONGEST_COMPARED], other[:LONGEST_COMPARED]) for one, other in zip(first, second, strict=True)]
    scorers = LCSseq.similarity, Prefix.similarity, Postfix.similarity, lambda *pair: fuzz.partial_ratio(*pair) / 100
    for likeness in both_ways(lambda: compare_names(Lines.of(first), rows, Lines.of(second), rows)):
        np.testing.assert_allclose(likeness[2:], [[scorer(*pair) for pair in pairs] for scorer in scorers])


@pytest.mark.parametrize("has_trie", [True, False])
def test_pieces_are_those_of_the_whole_tokenizer(has_trie, tmp_path):
    pieces = ["<unk>", "▁", "▁a", "ab", "a", "b", "bab", "é", "▁中", "中文", "文", "fi", "ガ", "\u0345"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1 - n / 7) for n, piece in enumerate(pieces)], 0, False))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    save_file({"embeddings": np.eye(len(pieces), dtype=np.float32)}, tmp_path / "model.safetensors")
    store_vocabulary(*find_sources(str(tmp_path)).values(), str(tmp_path / "stored"))
    columns, rng = Columns(str(tmp_path / "stored")), random.Random(0)
    assert "trie" in columns.layout
    if not has_trie:  # as in a KB of 0.2.0
        del columns.layout["trie"]
    alphabets = ("a", "b", "é", "ﬁ", "ａ", "ͺ"), "abx", ("中", "文", "字", "ｶﾞ")
    words = ["".join(rng.choices(letters, k=rng.randint(1, 6))) for letters in alphabets * 60]
    tokens, expected = Tokens(words), []
    for word, offset in zip(words, tokens.text_offsets.tolist(), strict=False):
        whole, is_unspaced = tokenizer.encode(word), word[0] in "中文字ｶ"
        own = [(id_, offset + start * is_unspaced) for id_, (start, _) in zip(whole.ids, whole.offsets, strict=True)]
        expected += [piece for piece in own if piece[0] and (is_unspaced or all(whole.ids))]

    def split():
        vocabulary = Vocabulary(columns)
        vocabulary.pieces(Tokens(words[::3]))  # so that it remembers some
        found = vocabulary.pieces(Tokens(words))
        return list(zip(found.ids.tolist(), found.start.tolist(), strict=True))

    assert both_ways(split) == [expected] * 2


def test_silu_is_right_to_six_digits():
    values = np.append(np.linspace(-40, 40, 9996), [-1e4, -100, 100, 1e4]).astype(np.float32).reshape(-1, 8)
    in_python, compiled = both_ways(lambda: silu(values))
    assert in_python.tobytes() == compiled.tobytes()
    np.testing.assert_allclose(compiled, values * expit(values.astype(np.float64)), rtol=3e-6, atol=3e-6)


@pytest.mark.parametrize("kind", [np.int8, np.float16, np.float32, np.float64])
def test_rows_get_length_one_and_zeros_stay(kind):
    rows = np.array([[3, 0, 0], [-4, 0, 127]], kind).T
    in_python, compiled = both_ways(lambda: unit_rows(rows))
    assert in_python.tobytes() == compiled.tobytes()
    np.testing.assert_allclose(compiled, [[0.6, -0.8], [0, 0], [0, 1]], rtol=1e-6)


def test_every_finite_half_is_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert widened(halves).tobytes() == halves.astype(np.float32).tobytes()


def test_threads_that_share_a_cache_get_their_own_words():
    both_inside = Barrier(2)

    def lengths(words):
        with suppress(BrokenBarrierError):  # the other thread is waiting its turn
            both_inside.wait(0.2)
        return np.array(list(map(len, words)))

    cache, texts = WordCache(lengths, np.int64), [Tokens(["a bb"]), Tokens(["ccc dddd"])]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(cache.rows, texts))
    assert [cache.rows(tokens).tolist() for tokens in texts] == [[1, 2], [3, 4]]
