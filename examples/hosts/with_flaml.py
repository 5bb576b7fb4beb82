"""FLAML tunes the ND beside its own learners."""

from flaml import AutoML
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from nd_automl.plugins.flaml import register

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
automl = AutoML()
register(automl)
automl.fit(X, y, task="classification", time_budget=5, estimator_list=["nd", "lgbm"], verbose=0)
print(automl.best_loss_per_estimator)
print("Test accuracy:", (automl.predict(X_test) == y_test).mean())
