"""Every kind of column, through the views to a model and back to the user's words."""

import uuid

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from nd_automl import AutoNDClassifier, Learner, register_learner
from nd_automl import NestedDichotomyClassifier as ND
from nd_automl.columns import kinds, values
from nd_automl.columns.words import Words
from nd_automl.learners import Rows, Training
from nd_automl.learners.views import screening
from nd_automl.learners.views.choice import view_key
from nd_automl.learners.views.layouts import VIEWS
from nd_automl.model import Dataset
from tests.conftest import TOPICS, tickets

RNG = np.random.default_rng(0)
LETTERS = ["".join(word) for word in RNG.choice(list("abcdefghij"), (300, 7))]
COLUMNS = {
    "sentences": (tickets(300)["message"], "text"),
    "sentences as a category": (tickets(300)["message"].astype("category"), "text"),
    "titles that repeat": ([f"{LETTERS[i % 120]} clerk" for i in range(300)], "text"),
    "names": (LETTERS, "text"),
    "phrases with a number": (
        [f"order {i} is {['late', 'lost'][i % 2]}" for i in range(300)],
        "text",
    ),
    "Chinese": (
        ["".join(row) for row in RNG.choice(list("退款包裹密码屏幕"), (150, 6))] * 2,
        "text",
    ),
    "a few phrases": (["very good", "not good"] * 150, "category"),
    "codes": ([f"N{i % 140}AA" for i in range(300)], "category"),
    "serial numbers": ([f"{'AB'[i % 2]}-{i:05}" for i in range(300)], "identifier"),
    "row names": ([f"row {i}" for i in range(300)], "identifier"),
    "UUIDs": ([str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(300)], "identifier"),
    "references for some": ([f"R{i}" if i % 3 else None for i in range(300)], "presence"),
    "Chinese with numbers": (
        [f"{['无法退款', '密码忘记了'][i % 2]}已经{i}天" for i in range(300)],
        "text",
    ),
    "addresses of pages": (
        [f"https://example.com/{LETTERS[i % 4]}/{i}" for i in range(300)],
        "text",
    ),
    "ragged lists": ([[[1], [1, 2]]] * 300, "category"),
    "ISO strings": (["2024-03-05", None, "2024-03-06T10:00"] * 100, "date"),
    "codes like dates": (["2024-77-05", "2024-03-06"] * 150, "category"),
    "periods": (pd.period_range("2024-01-01", periods=300, freq="D"), "date"),
    "embeddings": (list(np.ones((300, 4))), "vector"),
    "nothing": ([None] * 300, "empty"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_columns_kind_is_guessed_from_its_values(name):
    column, kind = COLUMNS[name]
    assert kinds.of_table(pd.DataFrame({"x": column})) == (kind,)


def score(learner, X, y, **options):
    """Accuracy on the last quarter of the rows."""
    cut = 3 * len(y) // 4
    model = ND(learner, "cbnd", random_state=0, **options).fit(X[:cut], y[:cut])
    return model.score(X[cut:], y[cut:])


def test_the_tf_idf_is_scikit_learns():
    texts = tickets()["message"] + " " + (["Again, AGAIN!", ""] * 100)
    encoder, ours = Words.fit_encode(texts)
    options = {"sublinear_tf": True, "token_pattern": r"\w+|\S"}
    words = TfidfVectorizer(ngram_range=(1, 2), vocabulary=encoder.words.terms.strings, **options)
    grams = TfidfVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 4),
        vocabulary=encoder.grams.terms.strings,
        sublinear_tf=True,
    )
    spaced = "^ " + texts.str.replace(r"([,!])", r" \1", regex=True)
    expected = sparse.hstack([words.fit_transform(spaced), grams.fit_transform(spaced)])
    np.testing.assert_allclose(ours.toarray(), expected.toarray(), atol=1e-6)
    np.testing.assert_allclose(
        encoder.encode(*values.factorize(texts[:7])).toarray(), ours[:7].toarray(), atol=1e-6
    )


@pytest.mark.parametrize(
    "learner", ["logistic", "sparse_linear", "naive_bayes", "cosine_knn", "lda", "boosting"]
)
def test_free_text_is_used_by_every_family(learner):
    X = tickets(400)
    assert score(learner, X[["message", "age"]], X["queue"]) > 0.9


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("退款 包裹 密码 屏幕 请 我的 今天 帮忙 已经 没有 可以 谢谢", ""),
        ("คืนเงิน พัสดุ รหัสผ่าน หน้าจอ กรุณา ของฉัน วันนี้ ช่วย แล้ว ไม่มี ได้ ขอบคุณ", ""),
        ("कील कुल काल केल मेरा आज मदद फिर है नहीं और कृपया", " "),
        ("استرداد طرد سر شاشة من اليوم مساعدة هذا لا في شكرا الآن", " "),
    ],
    ids=["Chinese", "Thai", "Hindi", "Arabic"],
)
def test_text_in_any_script(words, space):
    rng, words, y = np.random.default_rng(0), words.split(), np.arange(400) % 4
    texts = [space.join(rng.permutation([words[c], *rng.choice(words[4:], 6)])) for c in y]
    assert score("logistic", texts, y) > 0.97


def test_misspelt_strings_are_like_the_right_ones():
    frame = tickets()
    model = ND(random_state=0).fit(frame[["message"]], frame["queue"])
    new = pd.DataFrame({"message": ["INVOICES!", "passwrd", "ｃｏｕｒｉｅｒ", "battry", None, ""]})
    assert model.predict(new)[:4].tolist() == ["billing", "login", "delivery", "repair"]


def coded(levels, rows):
    rng = np.random.default_rng(0)
    code = rng.integers(levels, size=rows)
    y = np.where(
        rng.random(rows) < 0.9, rng.integers(5, size=levels)[code], rng.integers(5, size=rows)
    )
    return code, y


@pytest.mark.parametrize("learner", ["logistic", "lda", "boosting"])
@pytest.mark.parametrize(("levels", "rows"), [(500, 6000), (10_000, 100_000)])
def test_a_code_of_many_levels_is_used(learner, levels, rows):
    code, y = coded(levels, rows)
    assert score(learner, pd.DataFrame({"code": np.char.add("c", code.astype(str))}), y) > 0.88


def test_a_code_written_as_a_number_is_used():
    code, y = coded(500, 6000)
    assert score("sparse_linear", code[:, None], y) > 0.88


def test_a_target_encoding_never_holds_the_rows_own_label_or_its_groups():
    rng = np.random.default_rng(0)
    code = np.arange(3000) // 3
    X = pd.DataFrame({"code": [f"c{c}" for c in code]})

    def leak(y, groups):
        training = Training(Dataset.check(X, y, groups=groups, random_state=0).problem)
        view_key(training)
        return abs(roc_auc_score(y, training.rows["profiles"][:, 1]) - 0.5)

    by_code = rng.integers(2, size=1000)[code]
    assert leak(rng.integers(2, size=3000), None) < 0.05
    assert leak(by_code, code) < 0.05 < 0.4 < leak(by_code, None)


def test_values_that_tell_only_together_are_crossed():
    rng = np.random.default_rng(0)
    a, b, noise = rng.integers(8, size=(3, 3000))
    X = pd.DataFrame({"a": a.astype(str), "b": b, "noise": noise})
    plain, crossed = (
        score(Learner.of("sparse_linear", view=v), X, (a + b) % 4) for v in ("sparse", "crossed")
    )
    assert (plain < 0.35, crossed) == (True, 1)
    assert screening.crosses(np.c_[a, b, noise], rng.integers(4, size=3000), [0, 1, 2]) == []


@pytest.mark.parametrize("learner", ["logistic", "sparse_linear", "boosting"])
@pytest.mark.parametrize("signal", ["trend", "weekday", "season", "hour"])
def test_a_date_gives_its_trend_and_cycles(signal, learner):
    hours = np.random.default_rng(0).integers(24 * 3000, size=1200)
    time = pd.Timestamp("2015-01-01") + pd.to_timedelta(hours, "h")
    y = {
        "trend": time.year > 2018,
        "weekday": time.day_of_week >= 5,
        "season": time.month.isin([12, 1, 2]),
        "hour": (time.hour < 6) | (time.hour > 21),
    }[signal]
    assert score(learner, pd.DataFrame({"time": time}), y) > 0.93


def test_periods_and_iso_strings_are_the_same_dates():
    days = pd.Series(pd.date_range("2024-01-01", periods=200))
    forms = [days, days.dt.to_period("D"), days.dt.strftime("%Y-%m-%d"), days.dt.date]
    frames, y = [form.to_frame("day") for form in forms], days.dt.day_of_week // 3
    expected = ND(random_state=0).fit(frames[0], y).predict_proba(frames[0])
    for trained in frames:
        model = ND(random_state=0).fit(trained, y)
        for new in frames:
            np.testing.assert_allclose(model.predict_proba(new), expected)
    with pytest.raises(ValueError, match=r"'day' holds dates, but '5/3/24'"):
        model.predict(pd.DataFrame({"day": ["2024-03-05", "5/3/24"]}))


def test_what_is_left_out_is_named_and_ignored_at_prediction():
    X = (
        tickets()
        .sort_values("queue")
        .assign(serial=[f"T-{i:04}" for i in range(200)], later=np.nan)
    )
    y = X.pop("queue")
    with pytest.warns(UserWarning, match="left out: {'serial': 'identifier', 'later': 'empty'}"):
        model = ND(random_state=0).fit(X, y)
    changed = X.assign(serial="T-0001", later="some text")
    np.testing.assert_array_equal(model.predict_proba(changed), model.predict_proba(X))
    assert ND(column_kinds={"serial": "text"}).fit(X[["serial"]], y).score(X[["serial"]], y) > 0.9


@pytest.mark.parametrize(
    ("given", "message"),
    [({"nope": "text"}, "lacks"), ({"age": "prose"}, "'prose'"), (["age"], "must map")],
)
def test_wrong_column_kinds_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        ND(column_kinds=given).fit(tickets(), np.arange(200) % 2)


@pytest.mark.parametrize("learner", ["logistic", "lda"])
def test_an_embedding_beside_text_adds_what_the_text_lacks(learner):
    rng, X = np.random.default_rng(0), tickets(800)
    side = rng.integers(2, size=800)
    vectors = 0.01 * (rng.normal(size=(800, 100)) + side[:, None])
    y = X.pop("queue") + side.astype(str)
    for table in (X.assign(vector=list(vectors)), X.join(pd.DataFrame(vectors).add_prefix("e"))):
        assert score(Learner.of(learner, flat=True), table, y) > 0.93


def test_a_price_beside_tf_idf_does_no_harm():
    frame = tickets(400)
    words = sparse.hstack(
        [TfidfVectorizer().fit_transform(frame["message"]), sparse.csr_matrix((400, 1000))]
    )
    price = np.random.default_rng(0).lognormal(8, 1, (400, 1))
    for learner in ("logistic", "svm"):
        assert score(learner, sparse.hstack([words, price], format="csr"), frame["queue"]) > 0.95


def test_a_few_columns_are_found_among_twenty_thousand():
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    X = rng.standard_normal((400, 20_000), np.float32)
    X[:, [5, 700, 9000, 19_999]] += 5 * (y[:, None] == np.arange(4))
    found = screening.significant_columns(Dataset.check(X[:200], y[:200]).problem, 20_000)
    assert ({5, 700, 9000, 19_999} <= {*found}, len(found) < 8) == (True, True)
    model = AutoNDClassifier(None, n_trials=2, cv=2, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) >= 0.98


@pytest.mark.parametrize("view", VIEWS)
def test_a_registered_learner_gets_the_view_that_it_asks_for(view):
    seen = []

    class Watcher(LogisticRegression):
        def fit(self, X, y):
            seen.append(X)
            return super().fit(X, y)

    register_learner("watcher", lambda: Watcher(max_iter=1000), view=view)
    X = tickets(400).assign(size=["s", "m", "l", "xl", "xxl"] * 80)
    assert score("watcher", X.drop(columns="queue"), X["queue"]) > 0.9
    assert sparse.issparse(seen[0]) == (view in ("sparse", "crossed"))
    if view == "codes":
        assert any({*column} == {0, 1, 2, 3, 4} for column in seen[0].T)


@pytest.mark.parametrize("view", VIEWS)
def test_a_row_is_encoded_the_same_alone_and_among_others(view):
    X = tickets(400).assign(
        code=[f"c{i % 130}" for i in range(400)], day=pd.date_range("2024", periods=400)
    )
    y = X.pop("queue")
    training = Training(Dataset.check(X[:300], y[:300], random_state=0).problem)
    key = view_key(training, view)
    alone, among = (
        sparse.csr_matrix(Rows(rows, training.parts)[key])[0] for rows in (X[300:301], X[300:])
    )
    np.testing.assert_allclose(alone.toarray(), among.toarray(), atol=1e-6)


def test_describe_and_explain_give_the_users_columns_and_words():
    X = tickets(400)
    y = X.pop("queue")
    X["paid"] = np.where(y == "billing", 100, 0) + X["age"]
    model = ND("logistic", "(billing,(delivery,(login,repair)))").fit(X, y)
    root, _, last = model.node_table()["clues"]
    left, right = last.split(";")[0].removeprefix("message: ").split(" | ")
    assert ({*left.split(", ")}, {*right.split(", ")}) == ({*TOPICS["login"]}, {*TOPICS["repair"]})
    assert ("paid" in root, "age" in root.replace("message", ""), last in model.describe()) == (
        True,
        False,
        True,
    )
    row = pd.DataFrame({"message": ["please help, my screen"], "age": [0.0], "paid": [0.0]})
    assert model.explain(row)["clues"].iloc[-1].startswith("message: screen")


def test_a_clues_roc_area_is_scikit_learns():
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = pd.DataFrame(
        {"size": rng.lognormal(y), "wet": (rng.random(2000) < 0.3 + 0.2 * y).astype(str)}
    )
    size, wet = ND("lda").fit(X, y).clues_.at((2, 1))
    assert size["auc"] == pytest.approx(roc_auc_score(y, X["size"]), abs=0.003)
    assert wet["auc"] == pytest.approx(roc_auc_score(y, X["wet"] == "True"))


def test_times_with_no_zone_are_in_the_zone_of_training():
    times = pd.Series(pd.date_range("2024-03-01", periods=400, freq="7h", tz="America/New_York"))
    model = ND(random_state=0).fit(times.to_frame("at"), times.dt.hour // 6)
    expected = model.predict_proba(times.to_frame("at"))
    naive, utc = times.dt.tz_localize(None), times.dt.tz_convert("UTC")
    for form in (naive, naive.astype(str), utc, utc.astype(str), times.astype(str)):
        np.testing.assert_allclose(model.predict_proba(form.to_frame("at")), expected)


@pytest.mark.parametrize("learner", ["lda", "sparse_linear", "boosting"])
def test_of_an_identifier_that_rows_lack_only_that_is_used(learner):
    y = np.repeat([0, 1, 2], 100)
    X = pd.DataFrame({"refund": [f"R{i:03}" if i >= 100 else None for i in range(300)]})
    with pytest.warns(UserWarning, match="'refund': 'presence'"):
        proba = ND(learner, "(0,(1,2))").fit(X, y).predict_proba(X)
    assert (proba[:100, 0].min() > 0.9, np.ptp(proba[100:], axis=0).max() < 1e-6) == (True, True)


def test_a_given_kind_holds_in_the_refit():
    y = np.arange(200) % 4
    X = pd.DataFrame({"size": [f"{c + i / 500:.4f}" for i, c in enumerate(y)]})
    model = AutoNDClassifier(None, n_trials=3, space="fast", column_kinds={"size": "number"})
    assert model.fit(X, y).score(X, y) == 1
