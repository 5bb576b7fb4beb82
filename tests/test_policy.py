"""The sampler and the pruner alone, on objectives that fit nothing."""

import math
from collections import Counter

import numpy as np
import optuna
import pytest
from ConfigSpace import Categorical, ConfigurationSpace, Float, Normal
from optuna.trial import create_trial

from nd_automl import FoldPruner, TreeSampler, load_space
from nd_automl.hierarchy import Hierarchy
from nd_automl.policy.brief import Brief
from nd_automl.search.candidate import Candidate, suggest
from nd_automl.space.configuration import family_of
from nd_automl.space.files import choices
from nd_automl.tree import NestedDichotomy
from tests.conftest import spaced

LABELS = list("abcdefgh")
CATERPILLAR = "(a,(b,(c,(d,(e,(f,(g,h)))))))"


def run(space, loss, n_trials, cost=lambda _: 0.1, timed=False, sampler=None, **facts):
    """The parameters of each completed trial. A heuristic gives the caterpillar."""
    space = load_space(space)
    study = optuna.create_study(direction="maximize", sampler=sampler or TreeSampler(seed=0))
    facts = {"labels": LABELS, "rows": 1000, "seconds": 60} | facts
    hierarchy = Hierarchy(list(facts.pop("labels")))
    brief = Brief(
        space, hierarchy, scopes=choices(space, "scope") or ["binary"], cost=cost, **facts
    )
    if timed:
        brief.progress = lambda: len(study.trials) / n_trials

    def objective(trial):
        chosen = suggest(trial, brief)
        if chosen.get("structure") == "encoding":
            splits = Candidate.of(chosen, brief.hierarchy).structure
            trial.set_user_attr("tree", str(NestedDichotomy.from_splits(splits, brief.labels)))
        elif brief.labels == LABELS:
            trial.set_user_attr("tree", CATERPILLAR)
        trial.set_user_attr("cost", cost(chosen))
        return -loss(chosen)

    study.optimize(objective, n_trials)
    return [trial.params for trial in study.trials if trial.value is not None]


def flat(*learners):
    return spaced(*learners, scope=["flat"])


def test_every_learner_starts_at_its_defaults_cheapest_first():
    cost = {"svm": 3, "lda": 1, "knn": 2}
    trials = run(flat(*cost), lambda _: 1, 3, lambda c: cost[c["learner"]])
    assert [t["learner"] for t in trials] == ["lda", "knn", "svm"]
    assert (trials[2]["svm:C"], trials[2]["svm:gamma"]) == (10, 1)


def test_on_text_the_learners_for_it_start_first():
    cost = {"lda": 1, "boosting": 2, "naive_bayes": 3}
    trials = run(flat(*cost), lambda _: 1, 2, lambda c: cost[c["learner"]], is_mixed=True)
    assert [t["learner"] for t in trials] == ["naive_bayes", "boosting"]


def test_wide_data_starts_with_the_significant_columns():
    assert run("default", lambda _: 1, 1, is_wide=True)[0]["features"] == 0


@pytest.mark.parametrize(("loss", "starts"), [(0.5, 3), (3.0, 1)])
def test_a_dear_learner_gets_its_other_starts_as_it_earns_time(loss, starts):
    trials = run(
        flat("lda", "svm"), lambda c: 1 if c["learner"] == "lda" else loss, 12, lambda _: 2
    )
    listed = [(10, 1, "standard"), (10, 3, "whiten"), (10, 1, "relevance")]
    tried = [(t.get("svm:C"), t.get("svm:gamma"), t.get("svm:scaling")) for t in trials[:7]]
    assert sum(start in tried for start in listed) == starts


@pytest.mark.parametrize(
    ("learner", "loss", "starts"), [("boosting", 1.5, 2), ("boosting", 3, 1), ("lda", 1.5, 1)]
)
def test_on_text_a_second_start_needs_promise(learner, loss, starts):
    space = flat("naive_bayes", learner)
    trials = run(
        space, lambda c: loss if c["learner"] == learner else 1, 4, lambda _: 2, is_mixed=True
    )
    assert sum(t["learner"] == learner for t in trials) == starts


def test_time_goes_to_the_learners_that_are_good_for_their_cost():
    loss, cost = {"lda": 1, "qda": 1, "logistic": 3}, {"lda": 0.2, "qda": 2, "logistic": 0.2}
    trials = run(flat(*loss), lambda c: loss[c["learner"]], 100, lambda c: cost[c["learner"]])
    count = Counter(t["learner"] for t in trials)
    assert count["lda"] > 2.5 * max(count["qda"], count["logistic"])


def test_small_steps_come_nearer_to_an_optimum_than_random_draws():
    space = spaced("svm", scope=["flat"], **{f"svm:x{i}": (0.0, 1.0) for i in range(6)})

    def loss(chosen):
        return sum((chosen[f"svm:x{i}"] - 0.8) ** 2 for i in range(6))

    ours, blind = (
        min(map(loss, run(space, loss, 100, sampler=sampler)))
        for sampler in (TreeSampler(seed=0), optuna.samplers.RandomSampler(0))
    )
    assert ours < blind / 3


def test_what_cannot_be_afforded_is_not_proposed():
    trials = run("fast", lambda _: 1, 40, affords=lambda c, _: c["learner"] != "knn")
    assert {t["learner"] for t in trials} == {"lda", "logistic", "qda", "naive_bayes"}


def test_a_finite_space_is_tried_once_each():
    space = spaced("knn", scope=["flat"], **{"knn:n_neighbors": [1, 2, 3], "knn:x": [0, 1]})
    trials = run(space, lambda c: c["knn:n_neighbors"], 15)
    assert len({frozenset(t.items()) for t in trials}) == len(trials) == 6


def test_the_end_of_a_search_goes_to_strong_learners_node_by_node_and_then_to_trees():
    loss = {"lda": 2, "svm": 1}
    space = spaced(*loss, scope=["binary", "flat"])
    trials = run(space, lambda c: loss[c["learner"]] + (c["scope"] == "binary"), 60, timed=True)
    assert sum(t["scope"] == "flat" for t in trials[10:49]) > 25
    assert {t["scope"] for t in trials[51:]} == {"binary"}
    assert len({str(t) for t in trials[51:] if t["structure"] == "encoding"}) > 6


@pytest.mark.parametrize(("learner", "searches"), [("stump", 1), ("mlp", 0)])
def test_a_quick_node_gets_a_tree_search_after_each_heuristic(learner, searches):
    used = [t["structure"] for t in run(spaced(learner), lambda _: 1, 12)]
    assert {"ndc", "acnd", "rpnd", "bhc", "cbnd", "confusion"} <= set(used)
    assert used.count("search") == searches


@pytest.mark.parametrize(("rows", "binary"), [(100, False), (1000, True)])
def test_few_rows_for_each_class_choose_no_tree(rows, binary):
    trials = run("default", lambda _: 1, 50, timed=True, rows=rows, pools=True)
    assert any(t["scope"] == "binary" for t in trials) == binary


def test_with_many_classes_the_leaders_are_tuned_before_the_dear_starts():
    facts = {"labels": list(range(40)), "timed": True, "pools": True}
    trials = run("default", lambda _: 1, 20, lambda c: 9 if c["learner"] == "mlp" else 0.1, **facts)
    assert len(set(map(family_of, trials[:10]))) < 7 < len(set(map(family_of, trials)))


def test_on_text_a_cheap_leader_is_tuned_before_the_last_starts():
    def is_bayes(chosen):
        return chosen["learner"] == "naive_bayes"

    facts = {"is_mixed": True, "timed": True, "pools": True, "rows": 100}
    trials = run("default", lambda c: 2 - is_bayes(c), 20, lambda c: 3 - 2.8 * is_bayes(c), **facts)
    assert sum(map(is_bayes, trials)) > 6


def test_the_best_nested_learner_gets_more_trees():
    space = load_space("default")
    trials = run(space, lambda c: 2 - (c["scope"] == "nested"), 40, lambda c: c.get("trees", 1))
    assert [t["trees"] for t in trials if "trees" in t][:1] == [1]
    assert 4 in [t.get("trees") for t in trials]


def weighted():
    space = ConfigurationSpace()
    space.add(
        Categorical("learner", ["lda", "knn", "qda"], weights=[9, 1, 0]),
        Categorical("scope", ["flat"]),
        Float("lda:shrinkage", (0, 1), distribution=Normal(0.8, 0.02)),
    )
    return space


@pytest.mark.parametrize("sampler", ["TreeSampler", "RandomSampler", "TPESampler", "QMCSampler"])
def test_weights_and_priors_are_honoured(sampler):
    make = TreeSampler if sampler == "TreeSampler" else getattr(optuna.samplers, sampler)
    noise = np.random.default_rng(0)
    trials = run(weighted(), lambda _: 1 + noise.random() / 1000, 150, sampler=make(seed=0))
    count = Counter(t["learner"] for t in trials)
    assert (count["qda"], count["lda"] > 4 * count["knn"] > 0) == (0, True)
    values = [t["lda:shrinkage"] for t in trials if t["learner"] == "lda"]
    assert 0.7 < min(values) < max(values) < 0.9


def is_pruned(scores, learner="svm", **options):
    study = optuna.create_study(direction="maximize", pruner=FoldPruner(**options))
    learners = {"learner": optuna.distributions.CategoricalDistribution(["svm", "lda"])}
    steps = dict.fromkeys(range(5), math.copysign(0.8, scores[0]))
    study.add_trial(
        create_trial(
            value=steps[0],
            params={"learner": "svm"},
            distributions=learners,
            intermediate_values=steps,
        )
    )
    study.enqueue_trial({"learner": learner})
    trial = study.ask(learners)
    for step, score in enumerate(scores):
        trial.report(score, step)
    return trial.should_prune()


def test_a_trial_is_pruned_when_its_error_is_a_quarter_above_its_learners_best():
    assert [is_pruned([loss]) for loss in (-0.99, -1.01)] == [False, True]
    assert [is_pruned([accuracy]) for accuracy in (0.76, 0.74)] == [False, True]


def test_the_margin_narrows_with_the_folds_and_widens_with_slack():
    assert is_pruned([-0.95] * 4)
    assert not is_pruned([-1.05], slack=0.1)


def test_another_learner_is_no_measure():
    assert not is_pruned([-9], learner="lda")
