"""Where we meet LightGBM, ConfigSpace, scikit-learn's scorers and splitters, and Newick."""

import json

import ConfigSpace as cs
import dendropy
import numpy as np
import optuna
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ParameterSampler,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nd_automl import (
    AutoNDClassifier,
    Learner,
    NDObjective,
    NestedDichotomy,
    NestedDichotomyClassifier,
    configuration_space,
    load_space,
    score_trees,
)
from nd_automl.heuristics import ACND
from nd_automl.plugins.sklearn import param_distributions
from tests.conftest import blobs, spaced

TREE = "((0,1),(2,(3,4)))"


@pytest.mark.parametrize(
    ("main", "alias", "value"),
    [
        ("min_data_in_leaf", "min_child_samples", 40),
        ("lambda_l2", "reg_lambda", 50.0),
        ("learning_rate", "eta", 0.5),
        ("max_bin", "max_bins", 4),
    ],
)
def test_a_lightgbm_setting_counts_under_any_of_its_names(main, alias, value, data):
    def proba(**settings):
        node = Learner.of("boosting", n_estimators=5, **settings)
        return NestedDichotomyClassifier(node, TREE).fit(*data).predict_proba(data[0])

    np.testing.assert_array_equal(proba(**{alias: value}), proba(**{main: value}))
    assert not np.allclose(proba(**{alias: value}), proba())
    with pytest.raises(ValueError, match="twice"):
        proba(**{alias: value, main: value})
    with pytest.raises(ValueError, match="no setting"):
        proba(**{alias + "x": value})


def test_clauses_may_name_the_choices_that_a_host_does_not_get():
    space = spaced(
        "lda", "knn", scope=["flat", "binary", "nested"],
        structure=["search", "ndc", "acnd", "encoding"], trees=(1, 4), features=[1.0, 0.5],
        **{"structure:seed": (0, 9)},
    )  # fmt: skip
    scope, structure, learner = (space[name] for name in ("scope", "structure", "learner"))
    space.add(
        cs.InCondition(space["trees"], scope, ["nested", "flat"]),
        cs.NotEqualsCondition(space["structure:seed"], structure, "search"),
        cs.OrConjunction(
            cs.EqualsCondition(space["features"], scope, "flat"),
            cs.EqualsCondition(space["features"], learner, "knn"),
        ),
        cs.ForbiddenAndConjunction(
            cs.ForbiddenEqualsClause(scope, "nested"), cs.ForbiddenEqualsClause(learner, "knn")
        ),
        cs.ForbiddenAndConjunction(
            cs.ForbiddenInClause(structure, ["ndc", "encoding"]),
            cs.ForbiddenEqualsClause(learner, "lda"),
        ),
    )
    (own := configuration_space(None, space)).seed(0)
    drawn = [dict(configuration) for configuration in own.sample_configuration(100)]
    pairs = {(own["learner"], own["structure"], "features" in own) for own in drawn}
    assert pairs == {("lda", "acnd", False), ("knn", "acnd", True), ("knn", "ndc", True)}
    assert all("structure:seed" in own and "trees" not in own for own in drawn)


def test_a_yaml_space_may_have_exponents(tmp_path):
    (file := tmp_path / "space.yaml").write_text("""
        hyperparameters:
        - {type: categorical, name: learner, choices: [logistic, svm]}
        - {type: uniform_float, name: "logistic:C", lower: 1e-3, upper: 1e3, log: true}
        - {type: categorical, name: "svm:C", choices: [1e-2, 1.5E2, "1e1"]}
    """)
    space = load_space(file)
    assert (space["logistic:C"].lower, space["svm:C"].choices) == (0.001, (0.01, 150, "1e1"))


def test_randomized_search_draws_no_forbidden_pair():
    space = spaced("lda", "knn", structure=["ndc", "acnd"])
    pair = [
        cs.ForbiddenEqualsClause(space[n], v)
        for n, v in (("learner", "knn"), ("structure", "acnd"))
    ]
    space.add(cs.ForbiddenAndConjunction(*pair))
    drawn = ParameterSampler(param_distributions(None, space), 60, random_state=0)
    pairs = {(own["estimator"].name, isinstance(own["structure"], ACND)) for own in drawn}
    assert pairs == {("lda", False), ("lda", True), ("knn", False)}


def one_trial(data, **options):
    objective = NDObjective(*data, space=spaced("logistic", structure=["ward"]), **options)
    (study := optuna.create_study(direction="maximize")).optimize(objective, n_trials=1)
    return study.best_value, objective.build(study.best_trial), objective.folds


def test_a_scorer_gets_no_class_weights_and_may_predict_on_other_rows(data):
    def robust(model, X, y):
        return np.mean(model.predict(X + 0.7) == y) + model.predict_proba(data[0][:7])[0, 0]

    score, model, folds = one_trial(data, scoring=robust, class_weight={0: 5})
    expected = cross_validate(model, *data, cv=folds, scoring=robust)["test_score"].mean()
    assert score == pytest.approx(expected)


def test_a_scorer_gets_the_sample_weights_alone(data):
    def mean_weight(model, X, y, sample_weight):
        return sample_weight.mean()

    options = {"scoring": mean_weight, "class_weight": {0: 5}, "sample_weight": np.full(300, 2.0)}
    assert one_trial(data, **options)[0] == 2


@pytest.mark.parametrize(
    "name",
    [
        "roc_auc_ovr",
        "roc_auc_ovr_weighted",
        "roc_auc_ovo",
        "roc_auc_ovo_weighted",
        "top_k_accuracy",
    ],
)
def test_ranking_metrics_are_scikit_learns_and_survive_a_rare_class(name):
    X, y = blobs(weights=[0.4, 0.3, 0.1, 0.1])
    own, theirs = (score_trees([TREE], "lda", X, y, scoring=s) for s in (name, get_scorer(name)))
    assert own == pytest.approx(theirs)
    y[:2] = 9
    with pytest.warns(UserWarning, match="fewer rows"):
        model = AutoNDClassifier(None, n_trials=3, space="fast", scoring=name).fit(X, y)
    assert 0.7 < model.best_score_ <= 1


def test_class_weight_may_name_a_class_that_these_rows_lack(data):
    every = dict.fromkeys(range(6), 1.0) | {0: 3.0}
    model = NestedDichotomyClassifier("lda", TREE, class_weight=every).fit(*data)
    assert model.leaf_weights_[0] == 3 * model.leaf_rows_[0]
    with pytest.raises(ValueError, match="not classes"):
        model.set_params(class_weight={5: 2.0, 0: 1.0}).fit(*data)


def test_a_splitters_class_is_no_splitter(data):
    with pytest.raises(ValueError, match=r"Pass an instance: KFold\(\)"):
        AutoNDClassifier(2, cv=KFold).fit(*data)


class Watched(GroupKFold):
    seen = ()

    def split(self, X, y=None, groups=None):
        Watched.seen += (len(np.unique(groups)),)
        return super().split(X, y, groups)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("inner", ["search", "node", "node in a pipeline"])
def test_a_group_splitter_inside_another_gets_its_groups(inner, routing, data):
    node = CalibratedClassifierCV(LogisticRegression(), cv=Watched(2))
    model = {
        "search": AutoNDClassifier(None, n_trials=1, space="fast", cv=Watched(2)),
        "node": NestedDichotomyClassifier(node, TREE),
        "node in a pipeline": NestedDichotomyClassifier(
            make_pipeline(StandardScaler(), node), TREE
        ),
    }[inner]
    if not routing and inner != "search":  # without routing, this node takes no groups
        node = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=Watched(2))
        model.estimator = node if inner == "node" else make_pipeline(StandardScaler(), node)
    Watched.seen, groups = (), np.arange(300) % 12
    given = {"params": {"groups": groups}} | ({} if routing else {"groups": groups})
    with sklearn.config_context(enable_metadata_routing=routing):
        cross_validate(model, *data, cv=GroupKFold(3), error_score="raise", **given)
    assert set(Watched.seen) == {8}


NAMES = ["card_arrival", "top up", "it's", "a(b)", 'x"y', "k=v", "灰色", "1.5"]


def clades(tree):
    return {
        frozenset(leaf.taxon.label for leaf in node.leaf_iter()) for node in tree.internal_nodes()
    }


@pytest.mark.parametrize("seed", range(3))
def test_newick_goes_to_dendropy_and_back(seed):
    ours = NestedDichotomy.random(NAMES, seed)
    theirs = dendropy.Tree.get(data=ours.to_newick(), schema="newick")
    assert clades(theirs) == {frozenset(left + right) for left, right in ours.splits()}
    text, (X, y) = theirs.as_string("newick"), blobs(8, 200)
    text = text.replace("'top up'", "top_up")  # as its later releases write it
    y = np.array(NAMES)[y]
    for given in {"structure": text}, {"taxonomy": text}:
        assert NestedDichotomyClassifier("lda", **given).fit(X, y).tree_ == ours


def test_the_tree_in_a_runs_recipe_is_whole_newick(run):
    text = json.loads((run / "recipe.json").read_text("utf-8"))["tree"]
    assert frozenset(["fern", "moss", "reed", "sedge"]) in clades(
        dendropy.Tree.get(data=text, schema="newick")
    )
