"""Run your own Optuna study.

To see it: optuna-dashboard sqlite:///digits.db --artifact-dir pictures
"""

import optuna
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from nd_automl import DashboardCallback, NDObjective, TreeSampler

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
objective = NDObjective(X, y, space="fast", cv=3, scoring="accuracy", random_state=0)
study = optuna.create_study(
    study_name="digits",
    storage="sqlite:///digits.db",
    load_if_exists=True,
    direction="maximize",
    sampler=TreeSampler(seed=0),
)
study.optimize(objective, n_trials=12, callbacks=[DashboardCallback("pictures")])

print("Best tree:", study.best_trial.user_attrs["tree"])
model = objective.build(study.best_trial).fit(X, y)
print("Test accuracy:", model.score(X_test, y_test))
