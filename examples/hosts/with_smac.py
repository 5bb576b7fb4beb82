"""SMAC searches learners, settings and the tree's encoding."""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from smac import HyperparameterOptimizationFacade, Scenario

from nd_automl.plugins.smac import NDProblem

X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True, as_frame=True), random_state=0)
problem = NDProblem(X, y, space="fast")
scenario = Scenario(problem.configspace, deterministic=True, n_trials=10)
best = HyperparameterOptimizationFacade(scenario, problem.target, overwrite=True).optimize()
print("Test accuracy:", problem.build(best).fit(X, y).score(X_test, y_test))
