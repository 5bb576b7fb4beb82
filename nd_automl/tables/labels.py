"""A column of classes, as people type it."""

from collections import Counter

import pandas as pd

from nd_automl.tables import values
from nd_automl.tables.cells import as_text

_NO_NUMBER = r"(?i:na|n/a|nan|null)|#[A-Z/0]+[!?]?"
_STRAY_ROWS, _STRAY_SHARE = 9, 0.2  # at most; a spelling with more is a class of its own


def labels_in(column: pd.Series) -> pd.Series:
    """The labels as text, without the rows that have none. NA is a label, unless among numbers."""
    text = as_text(column)
    text = text[~text.isin(["", "?"])]
    known = text[~text.str.fullmatch(_NO_NUMBER)]
    if known.nunique() > 1 and values.is_number(known).all():
        whole = known.str.replace(r"\.0$", "", regex=True)
        return known.mask(whole.isin(known.unique()), whole)  # 1.0 beside 1 is the same class
    return text


def plain(label: str) -> str:
    """Spellings of one label share this."""
    return " ".join(label.casefold().split()).removesuffix(".0").rstrip(".")


def strays(labels: pd.Series) -> dict[str, str]:
    """The rare spellings of a commoner label, each with that label. In a table where spelling is
    all that tells many classes apart, as in one of letters, there are none."""
    counts, usual = Counter(labels.tolist()), dict[str, str]()
    others = {
        label: usual[plain(label)]
        for label, _ in counts.most_common()
        if usual.setdefault(plain(label), label) != label
    }
    found = {
        label: own
        for label, own in others.items()
        if counts[label] <= min(_STRAY_ROWS, _STRAY_SHARE * counts[own])
    }
    return found if 2 * len(found) > len(others) else {}


def respelled(labels: pd.Series, classes: set[str]) -> pd.Series:
    """Test labels in the training file's spelling, where only one class is spelt so."""
    alike = Counter(map(plain, classes))
    by_key = {plain(label): label for label in classes if alike[plain(label)] == 1}
    return labels.map(lambda label: label if label in classes else by_key.get(plain(label), label))
