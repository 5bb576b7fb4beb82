"""The ND as one of the models in an objective of your own."""

import optuna
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.tree import DecisionTreeClassifier

from nd_automl import suggest_classifier

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)


def model_for(trial):
    if trial.suggest_categorical("model", ["nd", "tree"]) == "nd":
        return suggest_classifier(trial, y, space="fast", prefix="nd:")
    return DecisionTreeClassifier(max_depth=trial.suggest_int("depth", 1, 8), random_state=0)


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(lambda trial: cross_val_score(model_for(trial), X, y, cv=3).mean(), n_trials=10)
print("Test accuracy:", model_for(study.best_trial).fit(X, y).score(X_test, y_test))
