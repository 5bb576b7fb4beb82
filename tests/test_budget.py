"""Sizing trials and refits, with costs that are known."""

import time

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from nd_automl import Learner
from nd_automl.budget.refit import Refit
from nd_automl.budget.sizing import Sizer, TooCostly
from nd_automl.budget.time import Budget
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import clock
from nd_automl.learners.catalogue import CATALOGUE
from nd_automl.learners.kind import Kind
from nd_automl.model import Dataset, Recipe
from tests.conftest import blobs, tickets

TREE = ((1, 14), (2, 12), (4, 8))
PRICED = Learner.of("priced", flat=True, rounds=100)


def sizer(X=None, y=None, **declared):
    """An untimed learner is taken at twice its formula: 1 s for `PRICED` on 4,000 rows."""
    CATALOGUE["priced"] = Kind(
        None,
        factory=lambda rounds: GaussianNB(),
        cost=lambda size, settings: size.n / 4000 * settings["rounds"] / 200,
        **declared,
    )
    dataset = Dataset.check(*(blobs(4, rows=5000) if X is None else (X, y)), random_state=0)
    folds = [(np.arange(4000), np.arange(4000, 5000))]
    return Sizer(Evaluator(dataset.problem, folds, Scorer(None, dataset.classes)), Budget(60, None))


def test_a_trial_gives_up_rounds_then_rows_and_then_is_refused():
    own = sizer(thrift=("rounds", 50))
    sized = [dict(own.within(PRICED, TREE, seconds).settings) for seconds in (1.1, 0.7, 0.35)]
    assert sized == [{"rounds": 100}, {"rounds": 64}, {"rounds": 50, "max_rows": 2560}]
    with pytest.raises(TooCostly):
        own.within(PRICED, TREE, 0.15)


@pytest.mark.parametrize(
    ("declared", "needs"), [({}, 3), ({"turn": 0}, 0.5), ({"turn": 0, "baseline": True}, 0.25)]
)
def test_on_text_a_learner_gets_time_as_it_suits_the_table(declared, needs):
    X = tickets(5000)
    own = sizer(X[["message"]], X["queue"], **declared)
    assert (
        own.within(PRICED, TREE, 1.05 * needs) == PRICED != own.within(PRICED, TREE, 0.95 * needs)
    )


@pytest.mark.parametrize("unstoppable", [False, True])
def test_a_learner_that_cannot_be_stopped_is_first_timed_on_few_rows(unstoppable):
    own = sizer(unstoppable=unstoppable)
    assert (own.within(PRICED, TREE, 0.6) == PRICED) == unstoppable  # it is far quicker in truth


def test_the_refit_gets_its_time_and_the_rows_that_fit_in_it():
    own = sizer()
    refit, recipe = Refit(own, [12_000], 0, set()), Recipe.shared(TREE, PRICED)
    refit.keep_time([recipe], 0)
    assert own.budget.reserve == pytest.approx(1.1 * 3 + 0.02 * 60, abs=0.3)
    assert refit.sized(recipe, 12_000, 4) == recipe
    assert 6000 < dict(refit.sized(recipe, 12_000, 2).nodes[0].settings)["max_rows"] <= 8000
    slow = PRICED.with_settings(rounds=7000)
    assert [refit.has_time_for([(own, None)]) for own in (PRICED, slow)] == [True, False]


def test_a_budget_counts_from_the_start_of_the_command():
    with clock.counting():
        time.sleep(0.05)
        budget = Budget(1, None)
    assert budget.elapsed >= 0.05
