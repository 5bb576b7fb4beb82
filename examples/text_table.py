"""A table of text, codes and dates needs no preparation. The tickets here are made up."""

import numpy as np
import pandas as pd

from nd_automl import AutoNDClassifier

PHRASES = {
    "billing": ["charged twice", "need a refund", "invoice is wrong"],
    "delivery": ["parcel is late", "courier never came", "wrong address"],
    "login": ["forgot my password", "account is locked", "cannot sign in"],
    "repair": ["screen is broken", "battery drains", "will not start"],
}
rng = np.random.default_rng(0)
y = rng.choice(list(PHRASES), 600)
X = pd.DataFrame({
    "message": [f"{rng.choice(PHRASES[queue])} since {rng.integers(2, 60)} days" for queue in y],
    "store": [f"S{number}" for number in rng.integers(150, size=600)],
    "opened": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(365, size=600), "D"),
})  # fmt: skip

model = AutoNDClassifier(None, n_trials=9, random_state=0).fit(X[:500], y[:500])
print(model.column_kinds_)
print(model.describe())
print(model.explain(X.iloc[[500]])[["chosen", "probability", "clues"]].to_string())
print("Test accuracy:", model.score(X[500:], y[500:]))
