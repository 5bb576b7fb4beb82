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

from nd_automl.columns.values import GAP, factorize
from nd_automl.tags import stored

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # kana and ideographs
_MARKS = (
    r"!-/:-@\[-`{-~¡«»¿" "\u060c\u061b\u061f\u0964\u2010-\u2bff\u3001-\u303f\U0001f000-\U0001faff"
)
# Python's \w would cut Indic and Thai words at every vowel sign.
TOKEN = re.compile(rf"[^\s{_MARKS}{UNSPACED}]+|\S")
START = "^"  # begins every text, so that a first word makes a pair, and no text is empty
_GRAMS = (2, 4)
_MAX_TERMS = 100_000  # of words and pairs, and again of n-grams


@stored("lexicon")
@dataclass
class Lexicon:
    """Distinct strings. One JSON text saves and loads far faster than a list of them does."""

    text: str

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        return cls(json.dumps(list(strings)))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def strings(self) -> pd.Index:
        return pd.Index(json.loads(self.text), dtype=object)

    @cached_property
    def places(self) -> dict[str, int]:
        return {string: place for place, string in enumerate(json.loads(self.text))}

    def find(self, strings: Iterable[str]) -> np.ndarray:
        """The place of each string, or -1."""
        return np.fromiter(map(self.places.get, strings, itertools.repeat(-1)), int)


Counts = tuple[sparse.csr_matrix, np.ndarray]
"""How often each text holds each term, and the terms."""


def tokens(text: str) -> list[str]:
    text = "" if text == GAP else text
    return TOKEN.findall(f"{START} {unicodedata.normalize('NFKC', text).casefold()}")


def count_words(column: pd.Series, pairs: bool = True) -> tuple[np.ndarray, Counts]:
    """Each row's place among the distinct texts, and the counts of their words and word pairs.

    Pairs are found as pairs of integers, in a third of the time that `CountVectorizer` takes.
    """
    places, texts = factorize(column)
    seen: defaultdict[str, int] = defaultdict(itertools.count().__next__)
    codes, ends = array("q"), [0]
    for text in texts:
        codes.extend(map(seen.__getitem__, tokens(text)))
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


@stored("tf-idf")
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


@stored("words")
@dataclass
class Words:
    """One column's encoder. It is kept as arrays, as scikit-learn's own change between releases.

    Words and pairs come first. They have length 1, and so do the n-grams.
    """

    words: TfIdf
    grams: TfIdf

    @classmethod
    def fit_encode(cls, column: pd.Series) -> tuple[Self, sparse.csr_matrix]:
        places, words = count_words(column)
        grams, repeats = _count_grams(words), np.bincount(places, minlength=words[0].shape[0])
        single = np.array([" " not in term for term in words[1]])
        fitted = cls(TfIdf.fit(words, repeats, single), TfIdf.fit(grams, repeats))
        counts = in_order_of(fitted.words.terms, words), in_order_of(fitted.grams.terms, grams)
        return fitted, fitted._weighed(sparse.hstack(counts, format="csr"))[places]

    def encode(self, codes: np.ndarray, texts: list[str]) -> sparse.csr_matrix:
        """A column as `factorize` gives it."""
        if is_direct := len(codes) == 1:  # picking rows would take longer than one text does
            texts = [texts[codes[0]]]
        seen: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
        found, ends = array("i"), array("i", [0])
        for own in map(tokens, texts):
            found.extend(map(seen.__getitem__, itertools.chain(own, itertools.pairwise(own))))
            ends.append(len(found))
        columns, starts = array("i"), array("i", [0])
        for term in seen:
            columns.extend(self._columns(term))
            starts.append(len(columns))
        counts = _ones(found, ends, len(seen)) @ _ones(columns, starts, len(self.idf))
        return self._weighed(counts) if is_direct else self._weighed(counts)[codes]

    @cached_property
    def idf(self) -> np.ndarray:
        return np.concatenate([self.words.idf, self.grams.idf])

    def _columns(self, term: str | tuple[str, str]) -> list[int]:
        """Those that a pair, or a word with its n-grams, counts toward."""
        if isinstance(term, tuple):
            return [] if (pair := self.words.terms.places.get(" ".join(term))) is None else [pair]
        padded, first, known = f" {term} ", len(self.words.idf), self.grams.terms.places
        sizes = range(_GRAMS[0], _GRAMS[1] + 1)
        grams = [padded[i : i + n] for n in sizes for i in range(len(padded) - n + 1)]
        columns = [first + known[gram] for gram in grams if gram in known]
        return columns if (word := self.words.terms.places.get(term)) is None else [word, *columns]

    def _weighed(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        halves = np.arange(0, 2 * counts.shape[0], 2, dtype=np.int32).repeat(np.diff(counts.indptr))
        halves += counts.indices >= len(self.words.idf)
        counts.data = data / np.sqrt(np.bincount(halves, data * data)).astype(np.float32)[halves]
        return counts


def _ones(columns: Any, starts: Any, width: int) -> sparse.csr_matrix:
    entries = np.ones(len(columns), np.float32), np.asarray(columns), np.asarray(starts)
    return sparse.csr_matrix(entries, (len(starts) - 1, width))
