"""A user's taxonomy and order, from their files to every trial and the saved model."""

import io
import json
import warnings

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import RandomizedSearchCV

import nd_automl as nd
from nd_automl import AutoNDClassifier, NDObjective, NestedDichotomy, NestedDichotomyClassifier
from nd_automl.heuristics import HEURISTICS
from nd_automl.plugins.sklearn import param_distributions
from nd_automl.plugins.smac import NDProblem
from tests.conftest import QUICK, blobs, cli, spaced

LABELS = np.array(["owl", "hawk", "crow", "trout", "pike", "moss", "fern"])
BIRDS, FISH = {"owl", "hawk", "crow"}, {"trout", "pike"}
MAPPING = {"animals": {"birds": sorted(BIRDS), "fish": sorted(FISH)}, "plants": ["moss", "fern"]}
GROUPS = [BIRDS, FISH, BIRDS | FISH, {"moss", "fern"}]
CSV = """kingdom,kind,class
animals,birds,owl
animals,birds,hawk
animals,birds,crow
animals,birds,dodo
animals,fish,trout
animals,fish,pike
plants,,moss
plants,,fern
"""
ORDER = ["pike", "owl", "fern", "crow", "moss", "hawk", "trout"]
CHAIN = "(owl,(hawk,(crow,((trout,pike),(moss,fern)))))"
STEERINGS = [{"taxonomy": MAPPING}, {"taxonomy": {"birds": BIRDS}}, {"order": ORDER}]
steerings = pytest.mark.parametrize("steering", STEERINGS, ids=["whole", "partial", "order"])


@pytest.fixture(scope="module")
def wildlife():
    X, y = blobs(7, 350)
    return X, LABELS[y]


def merged_cells():
    table, buffer = pd.read_csv(io.StringIO(CSV), keep_default_na=False), io.BytesIO()
    table.set_index([*table]).to_excel(buffer)
    return buffer.getvalue()


def assert_follows(tree, steering):
    tree = NestedDichotomy.parse(str(tree))
    groups = [{*left, *right} for left, right in tree.splits()]
    if "order" in steering:
        ranks = [sorted(map(ORDER.index, group)) for group in groups]
        assert all(own == list(range(own[0], own[-1] + 1)) for own in ranks)
    else:
        wanted = GROUPS if steering["taxonomy"] == MAPPING else [BIRDS]
        assert all(group in groups for group in wanted)


def fit(data, structure="ndc", **options):
    return NestedDichotomyClassifier("lda", structure, random_state=0, **options).fit(*data)


@steerings
@pytest.mark.parametrize("name", HEURISTICS)
def test_every_heuristic_follows(name, steering, wildlife):
    model = NestedDichotomyClassifier("lda", name, random_state=0, **steering)
    assert_follows(model.fit(*wildlife).tree_, steering)
    assert_follows(model.fit(*wildlife, wildlife[1] != "hawk").tree_, steering)


@steerings
@pytest.mark.parametrize("sampler", [nd.TreeSampler, optuna.samplers.RandomSampler])
def test_every_trial_follows(sampler, steering, wildlife):
    objective = NDObjective(*wildlife, space=spaced("lda", scope=["binary", "flat"]), **steering)
    study = optuna.create_study(direction="maximize", sampler=sampler(seed=0))
    study.optimize(objective, n_trials=30)
    trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert len({trial.user_attrs["tree"] for trial in trials}) > 1
    for trial in trials:
        assert_follows(trial.user_attrs["tree"], steering)
    model = objective.build(study.best_trial).fit(*wildlife)
    assert model.hierarchy_ == objective.dataset.by_label().hierarchy


@steerings
@pytest.mark.parametrize("mode", ["blend", "select"])
def test_a_search_follows_and_is_saved(mode, steering, wildlife, tmp_path):
    model = AutoNDClassifier(None, n_trials=20, space="fast", node_learners=mode, **steering)
    model.set_params(random_state=0).fit(*wildlife)
    for trial in model.study_.trials:
        assert_follows(trial.user_attrs["tree"], steering)
    nd.save(model, tmp_path / "model")
    loaded = nd.load(tmp_path / "model")
    assert loaded.describe() == model.describe()
    assert loaded.constraint_cost_ == model.constraint_cost_ is not None
    assert loaded.predict_set(wildlife[0], 0.95, 2) == model.predict_set(wildlife[0], 0.95, 2)
    again = nd.from_recipe(nd.read_recipe(tmp_path / "model")).set_params(structure="cbnd")
    for unfitted in again.set_params(estimator="lda"), clone(loaded).set_params(n_trials=3):
        assert_follows(unfitted.fit(*wildlife).tree_, steering)


@steerings
def test_hosts_and_ensembles_follow(steering, wildlife, tmp_path):
    X, y = wildlife
    space = spaced("lda", structure=["encoding", "cbnd"])
    problem = NDProblem(X, y, space=space, **steering)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for config in problem.configspace.sample_configuration(5):
        for model in (
            problem.build(config),
            nd.from_configuration(config, y[::-1], **steering),
            nd.suggest_classifier(study.ask(), y, space=space, **steering),
        ):
            assert_follows(model.fit(X, y).tree_, steering)
    ranges = param_distributions(y, space, **steering)
    search = RandomizedSearchCV(NestedDichotomyClassifier(), ranges, cv=2, error_score="raise")
    assert_follows(search.fit(X, y).best_estimator_.tree_, steering)
    nd.save(nd.NestedDichotomyEnsemble("lda", **steering).fit(X, y), tmp_path / "model")
    for tree in clone(nd.load(tmp_path / "model")).fit(X, y).trees_:
        assert_follows(tree, steering)


def test_a_taxonomy_that_leaves_one_tree_needs_no_tree_search(wildlife):
    whole = "(((owl,(hawk,crow)),(trout,pike)),(moss,fern))"
    model = AutoNDClassifier(None, n_trials=9, space="fast", taxonomy=whole).fit(*wildlife)
    assert model.tree_ == NestedDichotomy.parse(whole)
    assert not any("structure" in trial.params for trial in model.study_.trials)


def test_the_search_of_a_long_order_is_exact():
    X, y = blobs(9, 400)
    order = np.random.default_rng(0).permutation(9).tolist()

    def trees(run):
        cuts = range(1, len(run))
        joins = [f"({a},{b})" for c in cuts for a in trees(run[:c]) for b in trees(run[c:])]
        return joins or [str(run[0])]

    scores = nd.score_trees(trees(order), "lda", X, y, scoring="neg_log_loss", random_state=0)
    assert len(scores) == 1430
    best = NestedDichotomy.parse(trees(order)[scores.argmax()])
    assert fit((X, y), "search", order=order).tree_ == best


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV.encode()),
        ("excel.csv", CSV.replace(",", " ; ").replace("\n", ";\r\n").encode("utf-8-sig")),
        ("tabs.txt", CSV.replace(",", "\t").encode("utf-16")),
        ("no header.csv", (CSV + "plants,,fern\n").partition("\n")[2].encode()),
        ("rowless first.csv", ("animals,birds,emu" + CSV[CSV.index("\n") :]).encode()),
        (
            "short.csv",
            CSV.replace("plants,,moss", "plants,moss").replace(",,fern", ",fern,").encode(),
        ),
        ("numbered.csv", pd.read_csv(io.StringIO(CSV)).to_csv().encode()),
        ("merged.xlsx", merged_cells()),
        ("nested.json", json.dumps(MAPPING).encode()),
        ("tree.nwk", b"(((owl:1,hawk,crow)birds:2,(trout,pike)'fish')animals,(moss,fern)plants);"),
    ],
)
def test_every_form_is_the_same_taxonomy(name, content, wildlife, tmp_path):
    (tmp_path / name).write_bytes(content)
    forms = tmp_path / name, str(tmp_path / name), pd.read_csv(io.StringIO(CSV)), MAPPING
    (text,) = {fit(wildlife, taxonomy=form).describe() for form in forms}
    assert all(f" {group} · " in text for group in ("animals", "birds", "fish", "plants"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"taxonomy": {"a": ["owl", "pike"], "b": ["owl"]}}, "'owl' under two parents: 'a' and"),
        ({"taxonomy": "((owl,hawk),(crow,owl))"}, "'owl' under two parents"),
        ({"taxonomy": {"fish": ["truot", "pike"]}}, "'truot' for 'trout'"),
        ({"taxonomy": {"birds": ["Owl ", "hawks", "crow"]}}, "'Owl ' for 'owl', 'hawks' for"),
        ({"taxonomy": pd.read_csv(io.StringIO(CSV)).iloc[:6, ::-1]}, "two parents"),
        ({"taxonomy": {"a": ["x", "y"]}}, "names none of the classes"),
        ({"taxonomy": pd.DataFrame({"class": LABELS})}, "a column for each level"),
        ({"taxonomy": {"fish": ["pike"], "Fish ": ["trout"]}}, "both 'fish' and 'Fish '"),
        ({"taxonomy": pd.read_csv(io.StringIO(CSV)).reset_index()}, "No group .* has two classes"),
        ({"taxonomy": "missing.csv"}, "neither a file nor Newick"),
        ({"order": ORDER[1:]}, r"lacks \['pike'\]"),
        ({"order": ["pikes", *ORDER[1:]]}, "'pikes' for 'pike'"),
        ({"order": [*ORDER, "owl"]}, r"twice: \['owl'\]"),
        ({"order": ",".join(ORDER)}, "must be a list"),
        ({"order": ORDER, "taxonomy": {"fish": FISH}}, "'fish' is not a run"),
        ({"taxonomy": MAPPING, "structure": CHAIN}, "birds"),
        ({"order": ORDER, "structure": CHAIN}, "a run"),
        ({"structure": "((owl,hawk,crow),((trout,pike),(moss,fern)))"}, "as taxonomy"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(options, message, wildlife):
    with pytest.raises(ValueError, match=message):
        fit(wildlife, **options)


def test_other_codes_are_no_misspelling_and_numbers_match_in_any_type():
    X, y = blobs(4)
    with pytest.warns(UserWarning, match=r"lists \['A07'\].*leaves out \['A03'\]"):
        fit((X, np.char.add("A0", y.astype(str))), taxonomy={"g": ["A00", "A01", "A07"], "A02": []})
    with pytest.warns(UserWarning, match="cow"):  # two edits from "owl"
        fit((X, np.array(["owl", "cat", "dog", "hen"])[y]), taxonomy={"g": ["cat", "dog", "cow"]})
    frame = pd.DataFrame({"kind": ["g", "g", None], "class": [0, 3, None]})
    with warnings.catch_warnings(action="error"):
        assert ((0,), (3,)) in fit((X, y), taxonomy=frame).tree_.splits()


def test_levels_sum_their_classes_and_tell_namesakes_apart(wildlife):
    taxonomy = {"animals": {"other": FISH, "birds": BIRDS}, "plants": {"other": ["moss"]}}
    model, X = fit(wildlife, taxonomy=taxonomy), wildlife[0]
    proba = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    kinds = model.predict_level_proba(X, "level 2")
    assert [*kinds] == ["animals / other", "birds", "plants / other", "fern"]
    np.testing.assert_allclose(kinds["birds"], proba[sorted(BIRDS)].sum(axis=1))
    np.testing.assert_allclose(model.predict_level_proba(X, 0).sum(axis=1), 1)
    is_bird = model.predict_levels(X)["level 2"] == "birds"
    assert is_bird.tolist() == [label in BIRDS for label in model.predict(X)]
    assert "moss (plants / other)" in model.describe()


def test_a_level_keeps_its_number_and_a_group_is_not_taken_for_a_class(wildlife):
    X, y = (own[np.isin(wildlife[1], [*BIRDS, *FISH])] for own in wildlife)
    model = fit((X, y), taxonomy={"animals": {"owl": BIRDS, "fish": FISH}})
    assert [*model.predict_level_proba(X, 0)] == ["animals"]
    assert [*model.predict_level_proba(X, 1)] == ["animals / owl", "fish"]


@pytest.fixture(scope="module")
def on_a_line():
    """Two far clusters of three classes: a, b, c and d, e, f."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 6
    X = np.array([0, 1.5, 3, 20, 21.5, 23])[y, None] + rng.normal(size=(600, 2))
    return X, np.array(list("abcdef"))[y]


@pytest.mark.parametrize(
    ("right", "wrong", "strays"),
    [
        ({"taxonomy": "((a,b,c)x,(d,e,f)y)"}, {"taxonomy": "((a,b,f)x,(d,e,c)y)"}, {"c", "f"}),
        ({"order": list("abcdef")}, {"order": list("fabcde")}, {"f"}),
    ],
)
def test_the_cost_and_the_disagreements_find_a_wrong_hierarchy(right, wrong, strays, on_a_line):
    def search(scope, steering):
        space = spaced("lda", scope=[scope])
        return AutoNDClassifier(None, n_trials=3, space=space, **steering).fit(*on_a_line)

    assert search("flat", right).disagreements().empty
    assert set((flat := search("flat", wrong)).disagreements()["class"]) == strays
    assert not flat.constraint_cost_["applies"]
    good, bad = search("binary", right), search("binary", wrong)
    assert good.constraint_cost_["constrained"] < 1.1 * good.constraint_cost_["free"]
    assert bad.constraint_cost_["constrained"] > 1.5 * bad.constraint_cost_["free"]
    assert bad.constraint_cost_["applies"]


def test_a_study_goes_on_only_with_the_same_hierarchy(wildlife):
    study = optuna.create_study(direction="maximize")
    for same in MAPPING, pd.read_csv(io.StringIO(CSV))[::-1]:
        study.optimize(NDObjective(*wildlife, space="fast", taxonomy=same), n_trials=1)
    for other, part in ({}, "taxonomy"), ({"order": ORDER}, "taxonomy and order"):
        with pytest.raises(ValueError, match=f"other {part},"):
            study.optimize(NDObjective(*wildlife, space="fast", **other), n_trials=1)


@pytest.fixture
def files(wildlife, tmp_path):
    table = pd.DataFrame(wildlife[0]).add_prefix("x").assign(species=wildlife[1])
    table[:250].to_csv(tmp_path / "train.csv", index=False)
    table[250:].to_csv(tmp_path / "test.csv", index=False)
    return "fit", tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "run"


def test_a_taxonomy_on_the_command_line(files, wildlife, tmp_path):
    (tmp_path / "kinds.csv").write_text(CSV.replace("birds", "=<b>birds"))
    steer = "--taxonomy", tmp_path / "kinds.csv"
    fitted = cli(*files, *QUICK, *steer)
    assert "7 of the 7 classes in groups" in fitted.err
    assert all(words in fitted.out for words in ("=<b>birds ·", "of kingdom", "on a free tree"))
    assert "other taxonomy" in cli(*files, *QUICK).err
    found = json.loads(cli(*files, *QUICK, *steer, "--json").out)
    assert_follows(found["tree"], {"taxonomy": MAPPING})

    out = cli("predict", tmp_path / "run", tmp_path / "test.csv", "--proba").out
    table, is_plant = pd.read_csv(io.StringIO(out)), np.isin(wildlife[1][250:], ["moss", "fern"])
    accuracy = np.mean((table["predicted_kingdom"] == "plants") == is_plant)
    assert {"level": "kingdom", "groups": 2, "accuracy": accuracy}.items() <= found["levels"][
        0
    ].items()
    np.testing.assert_allclose(table["in_kingdom:plants"], table["p_moss"] + table["p_fern"])
    assert "'=<b>birds" in set(table["predicted_kind"])
    page = nd.write_report(tmp_path / "run").read_text()
    assert "=&lt;b&gt;birds" in page
    assert "<b>birds" not in page
    assert f"{accuracy:.4f}" in page


def test_an_order_on_the_command_line(files, wildlife, tmp_path):
    assert "lacks ['trout']" in cli(*files, *QUICK, "--order", ",".join(ORDER[:-1])).err
    assert not (tmp_path / "run").exists()
    order = [*ORDER[:2], "no rows", *ORDER[2:]]
    found = json.loads(cli(*files, *QUICK, "--order", ", ".join(order), "--json").out)
    assert_follows(found["tree"], {"order": ORDER})
    guesses = cli("predict", tmp_path / "run", tmp_path / "test.csv").out.split()[1:]
    pairs = zip(guesses, wildlife[1][250:], strict=True)
    distance = np.mean([abs(order.index(a) - order.index(b)) for a, b in pairs])
    assert found["test"]["grade_distance"] == pytest.approx(distance)
    assert f"mean distance {distance:.4f} (" in cli("show", tmp_path / "run").out
