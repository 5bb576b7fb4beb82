"""Search for five seconds, read the tree, and predict."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from nd_automl import AutoNDClassifier

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = AutoNDClassifier(time_budget=5, random_state=0).fit(X, y)

print(model.describe())
print("Groups that hold 99%:", model.predict_group(X_test[:5], confidence=0.99))
print("Test accuracy:", model.score(X_test, y_test))
