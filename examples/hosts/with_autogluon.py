"""AutoGluon ensembles the ND with its own models."""

from autogluon.tabular import TabularPredictor
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from nd_automl.plugins.autogluon import NDModel

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
predictor = TabularPredictor("target", verbosity=0)
predictor.fit(X.assign(target=y), hyperparameters={NDModel: {}, "RF": {}}, time_limit=10)
print(predictor.leaderboard()[["model", "score_val"]])
print("Test accuracy:", (predictor.predict(X_test) == y_test).mean())
