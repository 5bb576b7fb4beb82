"""Generated tables whose rows depend on each other, and some whose rows do not.

Each gives a frame with the target last. Another `seed` gives new rows of the same kind.
"""

import numpy as np
import pandas as pd

LED = ["1110111", "0010010", "1011101", "1011011", "0111010", "1101011", "1101111", "1010010",
       "1111111", "1111011"]  # fmt: skip


def _frame(X: np.ndarray, y: np.ndarray, **columns: object) -> pd.DataFrame:
    table = pd.DataFrame(X).add_prefix("x").assign(**columns)
    return table.assign(label=np.array(list("abcdefghij"))[y])


def noise(rows: int = 400, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    return _frame(rng.normal(size=(rows, 6)).round(3), rng.integers(4, size=rows))


def led(rows: int = 500, seed: int = 0) -> pd.DataFrame:
    """Breiman's digits on a seven-segment display, each segment wrong one time in ten."""
    rng = np.random.default_rng(seed)
    y = rng.integers(10, size=rows)
    lit = np.array([[*map(int, digit)] for digit in LED])[y]
    return _frame(lit ^ (rng.random(lit.shape) < 0.1), y)


def patients(count: int = 120, visits: int = 6, seed: int = 0) -> pd.DataFrame:
    """A patient has one label, and measurements that are mostly the patient's own."""
    rng = np.random.default_rng(seed)
    label, own = rng.integers(4, size=count), rng.normal(size=(count, 6))
    own[:, 0] += 0.5 * label
    who = rng.permutation(np.repeat(np.arange(count), visits))
    X = (own[who] + 0.1 * rng.normal(size=(len(who), 6))).round(3)
    return _frame(X, label[who], patient_id=[f"P{seed}-{i:04}" for i in who])


def stores(rows: int = 3000, count: int = 150, seed: int = 0) -> pd.DataFrame:
    """The same stores in any sample. A store sets the label of nine rows in ten."""
    rng, usual = np.random.default_rng(seed), np.random.default_rng(99).integers(4, size=count)
    store = rng.integers(count, size=rows)
    y = np.where(rng.random(rows) < 0.9, usual[store], rng.integers(4, size=rows))
    return _frame(rng.normal(size=(rows, 2)).round(3), y, outlet=[f"S{i}" for i in store])


def dated(rows: int = 1500, drift: float = 0.0, start: float = 0.0, seed: int = 0) -> pd.DataFrame:
    """The label is a quadrant, whose borders turn by `drift` quadrants over the table's years."""
    rng = np.random.default_rng(seed)
    X, time = rng.normal(size=(rows, 3)).round(3), rng.uniform(start, 1 + start / 4, rows)
    y = np.floor(np.arctan2(X[:, 0], X[:, 1]) / (np.pi / 2) + drift * time).astype(int) % 4
    return _frame(X, y, day=pd.Timestamp("2020-01-01") + pd.to_timedelta((1000 * time) // 1, "D"))
