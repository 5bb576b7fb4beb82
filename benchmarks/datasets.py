"""The 27 datasets of Melnikov and Hüllermeier (2018), and tables of text, codes and dates.

Nothing here imports nd_automl, because the peers run it in environments of their own.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml

OPENML_IDS = {
    "abalone": 183,
    "anneal": 2,
    "arrhythmia": 5,
    "audiology": 7,
    "autos": 9,
    "ecoli": 39,
    "glass": 41,
    "kr-vs-k": 1481,
    "led": 40496,
    "letter": 6,
    "mfeat-factors": 12,
    "mfeat-fourier": 14,
    "mfeat-karhunen": 16,
    "mfeat-morphological": 18,
    "mfeat-pixel": 20,
    "mfeat-zernike": 22,
    "optdigits": 28,
    "page-blocks": 30,
    "pendigits": 32,
    "primary-tumor": 171,
    "satimage": 182,
    "segment": 36,
    "shuttle": 40685,
    "soybean": 42,
    "vowel": 307,
    "yeast": 181,
    "zoo": 62,
}

# The learners' ranges were chosen on every third dataset.
DEVELOPMENT = list(OPENML_IDS)[::3]


def load(name: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the features, with categorical columns as categories, and the labels as text."""
    if folder is None:
        X, y = fetch_openml(data_id=OPENML_IDS[name], as_frame=True, return_X_y=True)
        return X, y.to_numpy(dtype=str)
    entry = json.loads((folder / "index.json").read_text())[name]
    kinds = dict.fromkeys([*entry["categorical"], "class"], str)
    X = pd.read_csv(folder / entry["file"], dtype=kinds, keep_default_na=False, na_values=[""])
    y = X.pop("class").to_numpy(dtype=str)
    return X.astype(dict.fromkeys(entry["categorical"], "category")), y


def holdout(y: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Split each class 70/30. A class with one row stays in training."""
    rng = np.random.default_rng(seed)
    test = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        rows = rng.permutation(np.flatnonzero(y == label))
        test[rows[: round(0.3 * len(rows))]] = True
    return rng.permutation(np.flatnonzero(~test)), np.flatnonzero(test)


def table_names(folder: Path) -> list[str]:
    return list(json.loads((folder / "index.json").read_text()))


def load_table(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray, int]:
    """A table as pandas types it, its labels, and how many of its first rows are for training."""
    entry = json.loads((folder / "index.json").read_text())[name]
    X = pd.read_csv(folder / entry["file"], parse_dates=entry["dates"])
    return X, X.pop("class").to_numpy(dtype=str), entry["train_rows"]
