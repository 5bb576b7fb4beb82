import os

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer, matthews_corrcoef
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from nd_automl import Learner, NestedDichotomy, NestedDichotomyClassifier, exceedance, score_trees
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners.folds import make_folds
from nd_automl.model import Dataset
from nd_automl.model.workers import Workers
from nd_automl.tree import Constraint, sampling
from tests.conftest import blobs

TREES = [NestedDichotomy.random(range(5), seed) for seed in range(3)]
SCORERS = [
    "accuracy",
    "neg_log_loss",
    "balanced_accuracy",
    "f1_macro",
    "roc_auc_ovr",
    make_scorer(matthews_corrcoef),
]


@pytest.mark.parametrize("scoring", SCORERS)
@pytest.mark.parametrize("learner", ["stump", LogisticRegression()])
def test_cached_scores_equal_cross_val_score(learner, scoring, data):
    models = [NestedDichotomyClassifier(learner, tree) for tree in TREES]
    expected = [cross_val_score(model, *data, cv=3, scoring=scoring).mean() for model in models]
    # A stump's zeros tie in the cache, and a ranking sees the traces that a model gives instead.
    slack = 1e-3 * ((learner, scoring) == ("stump", "roc_auc_ovr"))
    ours = score_trees(TREES, learner, *data, cv=3, scoring=scoring)
    np.testing.assert_allclose(ours, expected, atol=slack)


@pytest.mark.parametrize("scoring", SCORERS)
def test_weights_count_in_the_score(scoring, data):
    X, y = data
    w = np.random.default_rng(0).exponential(size=300)
    a, b = next(KFold(3).split(X))
    model = NestedDichotomyClassifier("lda", TREES[0]).fit(X[a], y[a], w[a])
    ours = score_trees(TREES[:1], "lda", X, y, cv=[(a, b)], scoring=scoring, sample_weight=w)
    assert ours[0] == pytest.approx(get_scorer(scoring)(model, X[b], y[b], sample_weight=w[b]))


def test_a_distinct_node_is_fitted_once_and_the_cache_keeps_its_bound(data):
    dataset, rng = Dataset.check(*data, random_state=0), np.random.default_rng(0)
    trees = [sampling.uniform(Constraint(5), rng) for _ in range(60)]
    setting = (
        dataset.problem,
        make_folds(dataset.problem, 3, 0),
        Scorer("accuracy", dataset.classes),
    )
    roomy, tight = Evaluator(*setting), Evaluator(*setting, cache_bytes=10_000)
    np.testing.assert_array_equal(*(e.score_trees(trees, Learner("lda")) for e in (roomy, tight)))
    assert (
        roomy.cache.n_fits
        == 3 * len({split for tree in trees for split in tree})
        < tight.cache.n_fits
    )
    assert sum(values.nbytes for values in tight.cache.values.values()) <= 10_000


def test_one_row_classes_give_a_finite_score_and_one_warning():
    X, _ = blobs(rows=92)
    y = np.repeat(["big", "large", "rare", "scarce"], [50, 40, 1, 1])
    with pytest.warns(UserWarning, match=r"\['rare', 'scarce'\]") as warned:
        scores = score_trees(
            ["(big,(large,(rare,scarce)))"], "svm", X, y, cv=5, scoring="neg_log_loss"
        )
    assert (len(warned), np.isfinite(scores).all()) == (1, True)


def test_a_splitter_that_divides_groups_is_refused(data):
    with pytest.raises(ValueError, match="both sides"):
        score_trees(TREES, "lda", *data, cv=StratifiedKFold(3), groups=np.arange(300) % 10)


def test_exceedance_counts_only_strictly_better_scores():
    assert exceedance(2, [1, 2, 2, 3]) == 0.25
    with pytest.raises(ValueError, match="at least one"):
        exceedance(2, [])


def process_of(state, task):
    return os.getpid()


def test_only_work_that_repays_it_goes_to_other_processes():
    workers = Workers(dict, n_jobs=2)
    assert set(workers.submit(process_of, range(8), seconds=0.001).result()) == {os.getpid()}
    assert os.getpid() not in workers.map(process_of, range(8))


def test_a_retained_fit_outlasts_later_ones(data):
    dataset = Dataset.check(*data, random_state=0)
    folds = [(np.arange(200), np.arange(200, 300))]
    evaluator = Evaluator(dataset.problem, folds, Scorer(None, dataset.classes), cache_bytes=15_000)
    first, *others = (Learner.of("lda", flat=True, shrinkage=0.1 * n) for n in range(8))
    for learner in (first, *others, first):
        evaluator.log_proba(learner, 0)
        evaluator.cache.retain([(first, None, 0)])
    assert (evaluator.cache.n_fits, len(evaluator.cache.values)) == (8, 3)
