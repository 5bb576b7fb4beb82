"""The plain scikit-learn baseline: TF-IDF, one-hot codes and splines, and a logistic regression."""

import time

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer


def is_text(column: pd.Series) -> bool:
    strings = column.dtype.kind == "O" and column.dtype != "category"
    return strings and column.nunique() > 100 and column.str.count(" ").mean() > 0.5


def as_strings(column: pd.Series) -> pd.Series:
    return column.astype(object).fillna("")


def as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(pd.to_numeric).astype(float)


def encoder(X: pd.DataFrame) -> ColumnTransformer:
    if "embedding" in X:  # the usual baseline takes it alone
        return make_column_transformer((FunctionTransformer(np.vstack), "embedding"))
    texts = [name for name, column in X.items() if is_text(column)]
    codes = [name for name, column in X.items() if column.dtype.kind == "O" and name not in texts]
    numbers = [name for name in X if name not in texts + codes]
    tfidf = make_pipeline(
        FunctionTransformer(as_strings),
        make_union(
            TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2, sublinear_tf=True),
        ),
    )
    splines = make_pipeline(
        FunctionTransformer(as_numbers),
        SimpleImputer(add_indicator=True),
        SplineTransformer(n_knots=6),
    )
    return make_column_transformer(
        *((tfidf, name) for name in texts),
        (OneHotEncoder(handle_unknown="ignore"), codes),
        (splines, numbers),
    )


def fit(X: pd.DataFrame, y: np.ndarray, seconds: float) -> Pipeline:
    """C rises by threes while a held-out fifth improves, and time for the refit is left."""
    start, columns = time.monotonic(), encoder(X)
    features = columns.fit_transform(X)
    held = np.random.default_rng(0).random(len(y)) < 0.2
    held &= np.isin(y, y[~held])
    held[np.unique(y, return_index=True)[1]] = False
    model = LogisticRegression(max_iter=100, warm_start=True)
    best, best_C = np.inf, 1.0
    for C in (0.3, 1, 3, 10, 30, 100) if is_mixed(X) else (10, 30, 100):
        began = time.monotonic()
        model.set_params(C=C).fit(features[~held], y[~held])
        loss = -np.log(model.predict_proba(features[held])[np.arange(held.sum()), y[held]]).mean()
        if loss > best:
            break
        best, best_C = loss, C
        if time.monotonic() - start + 2.5 * (time.monotonic() - began) > seconds:
            break
    return make_pipeline(columns, model.set_params(C=best_C).fit(features, y))


def is_mixed(X: pd.DataFrame) -> bool:
    """Text alone always wants a weak penalty, and its fits are too slow to waste."""
    return "embedding" not in X and not all(is_text(column) for _, column in X.items())
