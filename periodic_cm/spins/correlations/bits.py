"""Spins as bits: a product of spins is an exclusive or, and a sum of them a count of set bits."""

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats, Ints, kernel
from ..configurations import Spins

Words = NDArray[np.uint64]
Sums = NDArray[np.int32]

_TILE = 512  # columns whose counts stay in the first-level cache
_PAIRS, _NIBBLES, _BYTES, _ONES = (np.uint64(int(byte * 8, 16)) for byte in ("55", "33", "0f", "01"))


def pack(spins: Spins) -> Words:
    """Pack the last axis into 64-bit words. A set bit is a spin of −1, so the padding changes no product."""
    packed = np.zeros((*spins.shape[:-1], -(-spins.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-spins.shape[-1] // 8)] = np.packbits(spins < 0, axis=-1)
    return packed.view(np.uint64)


def unpack(words: Words, n_spins: int) -> Spins:
    return 1 - 2 * np.unpackbits(words.view(np.uint8), axis=-1, count=n_spins).view(np.int8)


@kernel
def _count_bits(word: np.uint64) -> np.int64:
    # LLVM recognises this idiom and emits the processor's own instruction.
    word = word - ((word >> np.uint64(1)) & _PAIRS)
    word = (word & _NIBBLES) + ((word >> np.uint64(2)) & _NIBBLES)
    word = (word + (word >> np.uint64(4))) & _BYTES
    return np.int64((word * _ONES) >> np.uint64(56))


@kernel
def fill_kernel(rows: Words, columns: Words, by_distance: Floats, out: Floats) -> None:
    """Set ``out[i, j]`` to ``by_distance`` at the number of spins in which ``rows[i]`` and ``columns[:, j]`` differ."""
    counts = np.empty(_TILE, np.uint64)
    for start in range(0, columns.shape[1], _TILE):
        stop = min(start + _TILE, columns.shape[1])
        for i in range(len(rows)):
            for j in range(stop - start):
                counts[j] = 0
            for word in range(rows.shape[1]):
                own, others = rows[i, word], columns[word, start:stop]
                for j in range(len(others)):
                    counts[j] += np.uint64(_count_bits(own ^ others[j]))
            target = out[i, start:stop]
            for j in range(len(target)):
                target[j] = by_distance[counts[j]]


@kernel
def sum_products(planes: Words, terms: Ints, n_cells: int, out: Sums) -> None:
    """Sum each term over the lattice. ``planes[sample, site]`` is the lattice as seen from one site of the window.

    A row of ``terms`` lists sites, and is padded to at least four with a site whose plane is empty.
    """
    for sample in range(len(planes)):
        bits = planes[sample]
        for term in range(len(terms)):
            a, b, c, d = terms[term, 0], terms[term, 1], terms[term, 2], terms[term, 3]
            negative = np.int64(0)
            if terms.shape[1] == 4:
                for word in range(bits.shape[1]):
                    negative += _count_bits(bits[a, word] ^ bits[b, word] ^ bits[c, word] ^ bits[d, word])
            else:
                for word in range(bits.shape[1]):
                    product = np.uint64(0)
                    for k in range(terms.shape[1]):
                        product ^= bits[terms[term, k], word]
                    negative += _count_bits(product)
            out[sample, term] = n_cells - 2 * negative
