"""Steer the tree with a taxonomy, and answer with sets of classes."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from nd_automl import AutoNDClassifier

X, X_new, y, y_new = train_test_split(*load_digits(return_X_y=True), random_state=0)
shapes = {"round": [0, 6, 8, 9], "straight": [1, 4, 7]}  # the other digits are left to the search

model = AutoNDClassifier(time_budget=5, taxonomy=shapes, random_state=0).fit(X, y)
print(model.describe(collapse=0.5))
print(model.disagreements())
print(model.predict_level_proba(X_new[:3], level=0).round(2))
print(model.predict_set(X_new[:3], coverage=0.995, max_groups=2, named=True))
print(model.score(X_new, y_new))
