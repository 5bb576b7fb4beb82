import ConfigSpace as cs
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from nd_automl import (
    AutoNDClassifier,
    NDObjective,
    configuration_space,
    from_configuration,
    load_space,
    register_learner,
    suggest_classifier,
)
from nd_automl.learners.catalogue import CATALOGUE
from nd_automl.space import PRESETS, bridge
from tests.conftest import blobs, spaced


def random_study(seed=0):
    return optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(seed))


@st.composite
def spaces(draw):
    a, b = cs.Categorical("a", ["x", "y", "z"]), cs.OrdinalHyperparameter("b", [1, 2, 4])
    c, d = cs.Integer("c", (1, 100), log=draw(st.booleans())), cs.Float("d", (1e-3, 1), log=True)
    e = cs.Categorical("e", [(1,), (2, 3)])
    on_a = st.sampled_from([
        lambda child: cs.EqualsCondition(child, a, "x"),
        lambda child: cs.NotEqualsCondition(child, a, "y"),
        lambda child: cs.InCondition(child, a, ["y", "z"]),
    ])  # fmt: skip
    both = draw(st.sampled_from([cs.AndConjunction, cs.OrConjunction]))
    space = cs.ConfigurationSpace()
    space.add(a, b, c, d, e, cs.Constant("f", 3), draw(on_a)(b), draw(on_a)(c))
    space.add(
        both(cs.GreaterThanCondition(d, c, draw(st.integers(2, 60))), cs.EqualsCondition(d, b, 2))
    )
    space.add(
        cs.ForbiddenAndConjunction(cs.ForbiddenEqualsClause(a, "z"), cs.ForbiddenEqualsClause(b, 4))
    )
    return space


@given(spaces(), st.integers(0, 1000))
def test_the_bridge_gives_only_what_configspace_accepts(space, seed):
    study = random_study(seed)
    for _ in range(8):
        trial = study.ask()
        try:
            values = bridge.suggest(trial, space)
        except optuna.TrialPruned:
            assert (trial.params["a"], trial.params["b"]) == ("z", 4)
        else:
            cs.Configuration(space, values).check_valid_configuration()
            assert "d" not in values or trial.distributions["d"].log


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_survives_editing_as_a_file(preset, tmp_path):
    space = load_space(preset)
    space.to_json(tmp_path / "space.json")
    space.to_yaml(tmp_path / "space.yaml")
    assert load_space(tmp_path / "space.json") == load_space(str(tmp_path / "space.yaml")) == space


@pytest.mark.parametrize("name", list(CATALOGUE))
def test_each_learner_takes_the_settings_in_its_file(name):
    X, y = blobs(2, rows=60, class_sep=3)
    chosen = configuration_space(y, spaced(name)).get_default_configuration()
    assert from_configuration(chosen, y).fit(X, y).score(X, y) > 0.9


def test_a_registered_learner_is_tuned_through_its_own_space(data):
    register_learner("bayes", GaussianNB, cs.ConfigurationSpace({"var_smoothing": (1e-9, 1.0)}))
    objective, study = NDObjective(*data, space=spaced("bayes")), random_study()
    study.optimize(objective, n_trials=3)
    node = objective.build(study.best_trial).fit(*data).nodes_.nodes[0]
    assert node.model.estimator.var_smoothing == study.best_params["bayes:var_smoothing"]


def test_a_setting_that_is_a_tuple_survives_storage(tmp_path):
    register_learner(
        "priors", GaussianNB, cs.ConfigurationSpace({"priors": [(0.5, 0.5), (0.4, 0.6)]})
    )
    search = AutoNDClassifier(
        None, n_trials=4, space=spaced("priors"), storage=tmp_path / "journal"
    )
    assert search.fit(*blobs(3)).score(*blobs(3)) > 0.7


def test_an_nd_sits_beside_other_models_under_a_prefix(data):
    trial = random_study().ask()
    model = suggest_classifier(
        trial, data[1], space=spaced("lda", structure=["encoding"]), prefix="x/"
    )
    assert all(name.startswith("x/") for name in trial.params)
    assert model.fit(*data).tree_.encode()[1:] == [
        trial.params[f"x/tree:leaf_{i}"] for i in (2, 3, 4)
    ]


def test_the_space_nests_under_a_parents_choice(data):
    outer = cs.ConfigurationSpace({"model": ["nd"]}, seed=0)
    parent = {"parent": outer["model"], "value": "nd"}
    outer.add_configuration_space(
        "nd", configuration_space(data[1], "fast"), parent_hyperparameter=parent
    )
    for chosen in outer.sample_configuration(8):
        model = from_configuration(chosen, data[1], prefix="nd:").fit(*data)
        assert model.estimator.name == chosen["nd:learner"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[1, 2", "not a ConfigSpace file"),
        ("#" * 1_000_001, "limit"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "limit",
        ),
        (
            "hyperparameters: [{name: learner, type: categorical, choices: [nope]}]",
            "Unknown learner",
        ),
        (
            "hyperparameters: [{name: learner, type: constant, value: svm},"
            " {name: C, type: constant, value: 1}]",
            "svm:C",
        ),
    ],
    ids=["broken", "large", "aliases", "learner", "setting"],
)
def test_a_bad_space_file_is_refused(content, message, tmp_path):
    (tmp_path / "space.yaml").write_text(content)
    with pytest.raises(ValueError, match=message):
        load_space(tmp_path / "space.yaml")
