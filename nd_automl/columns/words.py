"""Text as TF-IDF of words, word pairs, and the character n-grams within words."""

import itertools
import json
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from nd_automl.columns.values import factorize

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # kana and ideographs
_MARKS = (
    r"!-/:-@\[-`{-~¡«»¿" "\u060c\u061b\u061f\u0964\u2010-\u2bff\u3001-\u303f\U0001f000-\U0001faff"
)
# Python's \w would cut Indic and Thai words at every vowel sign.
_TOKEN = re.compile(rf"[^\s{_MARKS}{UNSPACED}]+|\S")
START = "^"  # begins every text, so that a first word makes a pair, and no text is empty
_GRAMS = (2, 4)
_MAX_TERMS = 100_000  # of words and pairs, and again of n-grams


@dataclass
class Lexicon:
    """Distinct strings. One JSON text saves and loads far faster than a list of them does."""

    text: str

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls(json.dumps(list(strings)))

    def __getstate__(self) -> dict[str, str]:
        return {"text": self.text}

    def __len__(self) -> int:
        return len(self.strings)

    @cached_property
    def strings(self) -> pd.Index:
        return pd.Index(json.loads(self.text), dtype=object)

    def find(self, strings: Any) -> np.ndarray:
        """The place of each string, or -1."""
        return self.strings.get_indexer(pd.Index(strings, dtype=object))


Counts = tuple[sparse.csr_matrix, np.ndarray]
"""How often each text holds each term, and the terms."""


def count_words(column: pd.Series, pairs: bool = True) -> tuple[np.ndarray, Counts]:
    """Each row's place among the distinct texts, and the counts of their words and word pairs.

    Pairs are found as pairs of integers, in a third of the time that `CountVectorizer` takes.
    """
    places, texts = factorize(column)
    texts[-1] = ""
    seen: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    codes, ends = array("q"), [0]
    for text in texts:
        tokens = _TOKEN.findall(f"{START} {unicodedata.normalize('NFKC', text).casefold()}")
        codes.extend(map(seen.__getitem__, tokens))
        ends.append(len(codes))
    words, terms = np.asarray(codes), np.array([*seen], dtype=object)
    owners = np.repeat(np.arange(len(texts)), np.diff(ends))
    if pairs:
        within = owners[1:] == owners[:-1]
        numbers, both = pd.factorize((words[:-1] * len(seen) + words[1:])[within])
        words, owners = np.r_[words, len(seen) + numbers], np.r_[owners, owners[1:][within]]
        terms = np.r_[terms, terms[both // len(seen)] + " " + terms[both % len(seen)]]
    ones = np.ones(len(words), np.float32)
    counts = sparse.csr_matrix((ones, (owners, words)), (len(texts), len(terms)))
    return places % len(texts), (counts, terms)


def _count_grams(words: Counts) -> Counts:
    """Each distinct word is cut up once, which is many times faster than cutting each text."""
    counts, terms = words
    single = np.flatnonzero([" " not in term for term in terms])
    counter = CountVectorizer(
        analyzer="char_wb", ngram_range=_GRAMS, lowercase=False, dtype=np.float32
    )
    return counts[:, single] @ counter.fit_transform(terms[single]), counter.get_feature_names_out()


def in_order_of(lexicon: Lexicon, counted: Counts) -> sparse.csr_matrix:
    """The counts with a column for each of the lexicon's terms."""
    counts, terms = counted
    places = lexicon.find(terms)
    known = np.flatnonzero(places >= 0)
    moves = (np.ones(len(known), np.float32), (known, places[known]))
    return counts @ sparse.csr_matrix(moves, (len(terms), len(lexicon)))


@dataclass
class TfIdf:
    terms: Lexicon
    idf: np.ndarray

    @classmethod
    def fit(cls, counted: Counts, repeats: np.ndarray, lone: Any = False) -> Self:
        """`repeats` holds the rows of each text. A term needs two rows, unless `lone` marks it."""
        counts, terms = counted
        rows = counts.sign().T @ repeats
        kept = np.flatnonzero((rows > 1) | ((rows > 0) & lone))
        kept = np.sort(kept[np.argsort(-rows[kept], kind="stable")[:_MAX_TERMS]])
        idf = 1 + np.log((1 + repeats.sum()) / (1 + rows[kept]))
        return cls(Lexicon.of(terms[kept]), idf.astype(np.float32))

    def weigh(self, counted: Counts) -> sparse.csr_matrix:
        counts = in_order_of(self.terms, counted)
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts, copy=False) if counts.nnz else counts


@dataclass
class Words:
    """One column's encoder. It is kept as arrays, as scikit-learn's own change between releases."""

    words: TfIdf
    grams: TfIdf

    @classmethod
    def fit_encode(cls, column: pd.Series) -> tuple[Self, sparse.csr_matrix]:
        places, words = count_words(column)
        grams, repeats = _count_grams(words), np.bincount(places, minlength=words[0].shape[0])
        single = np.array([" " not in term for term in words[1]])
        fitted = cls(TfIdf.fit(words, repeats, single), TfIdf.fit(grams, repeats))
        return fitted, fitted._weigh(words, grams)[places]

    def encode(self, column: pd.Series) -> sparse.csr_matrix:
        """Words and pairs first. They have length 1, and so do the n-grams."""
        places, words = count_words(column)
        return self._weigh(words, _count_grams(words))[places]

    def _weigh(self, words: Counts, grams: Counts) -> sparse.csr_matrix:
        return sparse.hstack([self.words.weigh(words), self.grams.weigh(grams)], format="csr")
