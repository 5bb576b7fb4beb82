"""A text's TF-IDF. The text becomes a row of code points, with one space around each token, in
which words, pairs and n-grams are all runs to be counted.

ONNX cannot cut a text into characters, so that one step is ONNX Runtime's own operator.
"""

import functools
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from nd_automl.columns.words import START, TOKEN, TfIdf, Words
from nd_automl.export.arrays import ranges
from nd_automl.export.graph import Tensor

_SPACE, _SHIFT = ord(" "), 2**21  # above every code point
_OTHER = 0xFFFF  # no character: it stands for any letter that the tables need not tell apart
_COMPOSITIONS = 3  # the most marks, or Hangul letters after the first, that one character takes


def tf_idf(column: Tensor, has_text: Tensor, encoder: Words) -> Tensor:
    """From strings of shape (rows, 1)."""
    g = column.graph
    words = [f" {term} " for term in encoder.words.terms.places]
    grams = list(encoder.grams.terms.places)
    characters = sorted({*_special(), *"".join(words + grams)} - {chr(_OTHER)})
    cut = g.Tokenizer(column.reshape(-1), mark=0, mincharnum=1, pad_value=" ", separators=[""])
    g.hint(cut, rank=2)
    codes = g.LabelEncoder(
        cut,
        keys_strings=characters,
        values_int64s=[*map(ord, characters)],
        default_int64=_OTHER,
        dtype=np.int64,
    )
    # Where all texts are empty there are no characters, and `by_row` needs a column.
    codes = has_text.where(g.Pad(codes, [0, 0, 0, 1], _SPACE), _SPACE)

    def of_row(row: Tensor) -> Tensor:
        row = _spaced(_normalised(row))
        halves = _weighed(row, words, encoder.words), _weighed(row, grams, encoder.grams)
        return g.Concat(*halves, axis=0)

    return g.by_row(of_row, codes)


def _normalised(codes: Tensor) -> Tensor:
    """In Unicode's form NFKC, where any marks that follow each other are in their usual order."""
    g, pairs = codes.graph, _compositions()
    codes = _replaced(codes, _compatible())
    for _ in range(_COMPOSITIONS):
        following = g.Slice(g.Concat(codes, [0], axis=0), [1], [2**62])
        joined = _looked_up(codes * _SHIFT + following, pairs, 0)
        before = g.Slice(g.Concat([0], joined, axis=0), [0], [-1])
        codes = g.Compress((joined > 0).where(joined, codes), before.equals(0))
    return codes


def _spaced(codes: Tensor) -> Tensor:
    g = codes.graph
    codes = g.Concat([*map(ord, f" {START} ")], _replaced(codes, _folded()), axis=0)
    codes = _replaced(codes, _separators())
    before = g.Slice(g.Concat([0], codes, axis=0), [0], [-1])
    return g.Compress(codes, g.Not(codes.equals(_SPACE) & before.equals(_SPACE)))


def _weighed(codes: Tensor, terms: list[str], tf_idf: TfIdf) -> Tensor:
    g = codes.graph
    if not terms:
        return g.constant(np.zeros(0))
    order = sorted(range(len(terms)), key=lambda i: len(terms[i]))
    sizes = np.array([len(terms[i]) for i in order])
    longest = int(sizes[-1])
    starts = np.concatenate([[0], sizes.cumsum()])[sizes.searchsorted(range(1, longest + 1))]
    counts = g.TfIdfVectorizer(
        codes,
        mode="TF",
        min_gram_length=int(sizes[0]),
        max_gram_length=longest,
        max_skip_count=0,
        pool_int64s=[ord(letter) for i in order for letter in terms[i]],
        ngram_counts=starts.tolist(),
        ngram_indexes=order,
        dtype=np.float32,
    )
    weights = (counts > 0).where((g.Log(counts.at_least(1)) + 1) * tf_idf.idf, 0).astype(float)
    return weights / g.Sqrt((weights * weights).sum(0)).at_least(1e-30)


def _looked_up(codes: Tensor, table: Mapping[int, int], default: int) -> Tensor:
    return codes.graph.LabelEncoder(
        codes, keys_int64s=[*table], values_int64s=[*table.values()], default_int64=default
    )


def _replaced(codes: Tensor, table: Mapping[str, str]) -> Tensor:
    """Each character that the table has becomes the characters beside it."""
    g, sizes = codes.graph, np.array([1, *map(len, table.values())])
    numbers = _looked_up(codes, {ord(key): i for i, key in enumerate(table, 1)}, 0)
    places, owners = ranges(g.Gather(sizes.cumsum() - sizes, numbers), g.Gather(sizes, numbers))
    letters = g.Gather(np.array([0, *map(ord, "".join(table.values()))]), places)
    return (places > 0).where(letters, codes.take(owners, 0))


# The tables follow from this Python's own Unicode data, as the encoder does.


def _all_characters() -> Iterable[str]:
    return map(chr, [*range(0xD800), *range(0xE000, 0x110000)])


@functools.cache
def _compatible() -> dict[str, str]:
    forms = ((own, unicodedata.normalize("NFKC", own)) for own in _all_characters())
    return {own: form for own, form in forms if form != own}


@functools.cache
def _folded() -> dict[str, str]:
    return {own: own.casefold() for own in _all_characters() if own.casefold() != own}


@functools.cache
def _separators() -> dict[str, str]:
    """White space, and the characters that are a token by themselves."""
    alone = TOKEN.findall("".join(f" {own}{own}" for own in _all_characters()))
    spaces = {own: " " for own in _all_characters() if own.isspace()}
    return spaces | {own: f" {own} " for own in alone if len(own) == 1}


@functools.cache
def _compositions() -> dict[int, int]:
    found = {}
    for own in _all_characters():
        if len(parts := unicodedata.normalize("NFD", own)) > 1 and own not in _compatible():
            for i in range(1, len(parts)):
                base = unicodedata.normalize("NFC", parts[:i] + parts[i + 1 :])
                if len(base) == 1 and unicodedata.normalize("NFC", base + parts[i]) == own:
                    found[ord(base) * _SHIFT + ord(parts[i])] = ord(own)
    return found


def _special() -> set[str]:
    """The characters that some table knows."""
    parts = (chr(code) for pair in _compositions() for code in divmod(pair, _SHIFT))
    return {*_compatible(), *_folded(), *_separators(), *parts}
