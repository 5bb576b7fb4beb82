"""Output codes: a row for each class, and a column of +1, -1 or 0 for each node."""

import math

import numpy as np

_CANDIDATES = 10_000
_MAX_EXHAUSTIVE = 12


def exhaustive(k: int) -> np.ndarray:
    """Every split of the classes (Dietterich and Bakiri, 1995)."""
    if k > _MAX_EXHAUSTIVE:
        raise ValueError(f"An exhaustive code is limited to {_MAX_EXHAUSTIVE} classes, got {k}.")
    return 1 - 2 * (np.arange(1, 2 ** (k - 1)) >> np.arange(k)[:, None] & 1)


def bch(k: int) -> np.ndarray:
    """k words of the BCH code of length 2^m - 1, dimension m + 1 and distance 2^(m-1) - 1.

    Up to the order of its columns, that code is the parities of m bits, and their complements.
    """
    bits = (k - 1).bit_length()
    m = bits if bits <= 4 else bits - 1
    words, columns = np.arange(k)[:, None], np.arange(1, 2**m) | 2**m
    parity = sum((words & columns) >> bit & 1 for bit in range(m + 1)) % 2
    return 1 - 2 * np.asarray(parity)


def dense(k: int, rng: np.random.Generator) -> np.ndarray:
    """The best of 10,000 random codes of length 10 log2 k (Allwein et al., 2000)."""
    return _best_random(k, math.ceil(10 * math.log2(k)), [-1, 1], rng)


def sparse(k: int, rng: np.random.Generator) -> np.ndarray:
    """The best of 10,000 random codes of length 15 log2 k, half of whose entries are 0."""
    return _best_random(k, math.ceil(15 * math.log2(k)), [-1, 0, 0, 1], rng)


def by_name(name: str, k: int, rng: np.random.Generator) -> np.ndarray:
    if name == "auto":  # the rule of Rajan and Ghosh (2004)
        name = "exhaustive" if k <= 7 else "dense" if k <= 11 else "bch"
    if name in ("exhaustive", "bch"):
        return exhaustive(k) if name == "exhaustive" else bch(k)
    if name in ("dense", "sparse"):
        return dense(k, rng) if name == "dense" else sparse(k, rng)
    raise ValueError(f"code must be auto, exhaustive, dense, sparse, bch or a matrix: {name!r}.")


def _best_random(k: int, length: int, entries: list[int], rng: np.random.Generator) -> np.ndarray:
    drawn = rng.choice(entries, (3000, k))
    drawn = drawn[(drawn.max(axis=1) > 0) & (drawn.min(axis=1) < 0)]
    # With each column's first sign made positive, complements are repeats too.
    drawn *= drawn[np.arange(len(drawn)), np.abs(drawn).argmax(axis=1)][:, None]
    columns = np.unique(drawn, axis=0).astype(np.float32)
    if len(columns) <= length:
        return columns.T.astype(int)
    pairs = np.triu_indices(k, 1)

    def separation(code: np.ndarray) -> tuple[bool, float]:
        agreement = (code.T @ code)[pairs]
        opposed = (np.abs(code).T @ np.abs(code))[pairs] > agreement
        return bool(opposed.all()), -float(agreement.max())

    tries = min(_CANDIDATES, 100_000_000 // k**2)
    candidates = (columns[rng.choice(len(columns), length, replace=False)] for _ in range(tries))
    return max(candidates, key=separation).T.astype(int)
