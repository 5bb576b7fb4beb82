"""TPOT evolves the ND as a node of its search space."""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from tpot import TPOTClassifier

from nd_automl.plugins.tpot import node

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
space = node(n_classes=3, space="fast")
search = TPOTClassifier(
    search_space=space, population_size=4, generations=2, cv=3, processes=False, random_state=0
)
search.fit(X, y)
print("Test accuracy:", (search.predict(X_test) == y_test).mean())
