"""RandomizedSearchCV draws learners, settings and trees."""

from sklearn.datasets import load_wine
from sklearn.model_selection import RandomizedSearchCV, train_test_split

from nd_automl import NestedDichotomyClassifier
from nd_automl.plugins.sklearn import param_distributions

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
search = RandomizedSearchCV(
    NestedDichotomyClassifier(), param_distributions(y, "fast"), random_state=0
)
print(search.fit(X, y).best_params_["estimator"])
print("Test accuracy:", search.score(X_test, y_test))
