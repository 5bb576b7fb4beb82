"""Search a space of your own, with a learner of your own."""

from ConfigSpace import Categorical, ConfigurationSpace, Float
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from nd_automl import AutoNDClassifier, register_learner

settings = ConfigurationSpace()
settings.add(Float("var_smoothing", (1e-9, 1), log=True))
register_learner("bayes", GaussianNB, settings)

# "lda" keeps the ranges of its own file, while "logistic" gets only the setting named here.
space = ConfigurationSpace()
space.add(
    Categorical("learner", ["bayes", "lda", "logistic"]), Float("logistic:C", (0.1, 10), log=True)
)

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
model = AutoNDClassifier(None, n_trials=15, space=space, node_learners="select", random_state=0)
print(model.fit(X, y).describe())
print("Test accuracy:", model.score(X_test, y_test))
