"""The scikit-learn estimator."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from hedgerow import HedgerowClassifier, InputError
from hedgerow.sklearn import Classifier

X, Y = load_iris(return_X_y=True)
TICKETS = {
    "zip": [1000 + n % 7 for n in range(140)],
    "sent": [datetime(2024, 1, 1, n % 24) for n in range(140)],
    "size": [None if n % 9 == 0 else n / 7 for n in range(140)],
}
TEAMS = np.array(["even", "odd"])[np.array(TICKETS["zip"]) % 2]


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass():
    results = check_estimator(Classifier())  # which raises at a failure
    assert sum(result["status"] == "passed" for result in results) > 45


def test_it_is_scored_and_searched_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), Classifier())
    assert cross_val_score(pipeline, X, Y, scoring="roc_auc_ovr").mean() > 0.95
    search = GridSearchCV(pipeline, {"classifier__max_depth": np.arange(1, 3)}, error_score="raise")
    assert search.fit(X, Y).best_score_ > 0.9


def test_a_sparse_matrix_from_an_encoder_is_taken():
    frame = pd.DataFrame(TICKETS)
    encoder = make_column_transformer((OneHotEncoder(), ["zip"]), sparse_threshold=1)
    assert make_pipeline(encoder, Classifier()).fit(frame, TEAMS).score(frame, TEAMS) == 1


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_keeps_its_names_and_types(library):
    frame, plain = library.DataFrame(TICKETS), HedgerowClassifier(nominal=["zip"])
    plain.learn_many(frame, TEAMS)
    fitted = Classifier(nominal=[0]).fit(frame, TEAMS)
    assert fitted.model_.digest == plain.digest
    assert fitted.predict(frame).tolist() == TEAMS.tolist()
    with pytest.warns(UserWarning, match="feature names"):
        assert fitted.predict([[1001, "2024-01-01", 3.5]]).tolist() == ["odd"]


def test_fitting_in_parts_gives_the_same_model_and_keeps_room_for_promised_classes():
    parts = Classifier().partial_fit(X[:60], Y[:60], classes=[7, 2, 1, 0])
    assert parts.classes_.tolist() == [0, 1, 2, 7]
    assert parts.predict_proba(X[:1])[0].tolist()[2:] == [0, 0]
    assert parts.partial_fit(X[60:], Y[60:]).model_.digest == Classifier().fit(X, Y).model_.digest


@pytest.mark.filterwarnings("ignore:.*not learned")
@pytest.mark.parametrize(
    ("model", "x", "y", "message"),
    [
        (Classifier(nominal=["zip"]), X, Y, "'zip', which is not a column"),
        (Classifier(nominal=[0], time=[0]), X, Y, "both nominal and time"),
        (Classifier(criterion="ginni"), X, Y, "Did you mean gini"),
        (Classifier(), X[:2], ["1", "1.0"], "the same number"),
        (Classifier(), X * np.inf, Y, "no row could be learned"),
    ],
)
def test_a_mistake_is_named_and_leaves_it_unfitted(model, x, y, message):
    with pytest.raises(InputError, match=message):
        model.fit(x, y)
    assert not hasattr(model, "model_")


NAMES = np.array(["setosa", "versicolor", "virginica"])[Y]


def test_a_weight_for_no_class_is_refused_in_an_ensemble_too():
    with pytest.raises(InputError, match="'virginika', which is not among"):
        Classifier(class_weights={"virginika": 5}).fit(X, NAMES)
    named, numbered = (Classifier(class_weights={key: 5}) for key in ("virginica", 2))
    with pytest.raises(InputError, match="VotingClassifier numbers"):
        VotingClassifier([("one", named)]).fit(X, NAMES)
    [member] = VotingClassifier([("one", numbered)]).fit(X, NAMES).estimators_
    assert (member.predict_proba(X) == named.fit(X, NAMES).predict_proba(X)).all()


def test_a_weight_for_a_class_that_may_still_come_is_a_warning():
    with pytest.warns(UserWarning, match="class_weights names '2'"):
        Classifier(class_weights={2: 5}).partial_fit(X[:60], Y[:60])


def test_parameters_set_between_calls_are_an_update():
    model, plain = Classifier().partial_fit(X[::2], Y[::2]), Classifier().fit(X[::2], Y[::2]).model_
    model.set_params(max_depth=1, class_weights={2: 3}).partial_fit(X[1::2], Y[1::2])
    plain.update({"max_depth": 1, "class_weights": {2: 3}})
    plain.learn_many(X[1::2], Y[1::2])
    assert model.model_.digest == plain.digest
    model.model_.update({"alpha": 0.2})
    assert model.partial_fit(X[:1], Y[:1]).model_.alpha == 0.2
    with pytest.raises(InputError, match="nominal cannot change"):
        model.set_params(nominal=[0]).partial_fit(X, Y)


@pytest.mark.parametrize(
    ("y", "update", "classes"),
    [
        (NAMES, {"rename": {"setosa": "wild"}}, ["versicolor", "virginica", "wild"]),
        (NAMES, {"rename": {"setosa": "virginica"}}, ["versicolor", "virginica"]),
        (Y, {"drop": [0]}, [1, 2]),
        (Y, {"rename": {0: "wild"}}, [1, 2, "wild"]),
    ],
)
def test_the_classes_follow_an_update_of_the_model(y, update, classes):
    model = Classifier().fit(X, y)
    model.model_.update(**update)
    assert model.classes_.tolist() == classes
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert set(model.predict(X).tolist()) == set(classes)
    if "rename" in update:
        assert model.partial_fit(X[:1], y[:1]).classes_.tolist() == classes
