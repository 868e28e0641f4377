import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import leastwise as lw

generator = np.random.default_rng(0)
SCORES = generator.normal(size=(3000, 4)) * 2
CHANCES = softmax(SCORES, axis=1)
CLASSES = (SCORES + generator.gumbel(size=SCORES.shape)).argmax(axis=1)
BINARY = (SCORES[:, 0] > generator.logistic(size=3000)).astype(int)
NAMES = np.array(["ant", "bee", "cat", "dog"])
close = partial(pytest.approx, rel=1e-12, abs=0)


@pytest.mark.parametrize("weights", [None, generator.integers(0, 4, 3000) / 2])
@pytest.mark.parametrize(
    ("actual", "scores", "chances"),
    [
        (BINARY, SCORES[:, 0], expit(SCORES[:, 0])),
        (BINARY + 1, SCORES[:, 0], expit(SCORES[:, 0])),
        (NAMES[BINARY], SCORES[:, :2], softmax(SCORES[:, :2], axis=1)),
        (CLASSES, SCORES, CHANCES),
        (NAMES[CLASSES], SCORES, CHANCES),
    ],
)
def test_agrees_with_scikit_learn(actual, scores, chances, weights, route):
    known = np.unique(actual)
    decided = known[chances.argmax(axis=1) if chances.ndim == 2 else (chances > 0.5) * 1]
    # Two classes are scored on the second, and more on each.
    last = chances.reshape(len(chances), -1)[:, -1]
    scored = zip(known, chances.T, strict=True) if len(known) > 2 else [(known[1], last)]
    expected = {
        lw.log_loss: reference.log_loss(actual, chances, sample_weight=weights),
        lw.brier: sum(
            reference.brier_score_loss(actual == name, chance, sample_weight=weights)
            for name, chance in scored
        ),
        lw.error_rate: reference.zero_one_loss(actual, decided, sample_weight=weights),
    }
    for metric, value in expected.items():
        assert metric(actual, chances, weights=weights) == close(value)
        assert metric(actual, scores, logits=True, weights=weights) == close(value)
    assert lw.error_rate(actual, decided, weights=weights) == close(expected[lw.error_rate])


def test_one_hot_and_soft_classes():
    for metric in (lw.log_loss, lw.brier, lw.error_rate):
        assert metric(np.eye(4)[CLASSES], CHANCES) == close(metric(CLASSES, CHANCES))
    soft = CHANCES[::-1]
    expected = -(soft * np.log(CHANCES)).sum(axis=1).mean()
    assert lw.log_loss(soft, SCORES, logits=True) == close(expected)
    assert lw.log_loss([0.25], [0.4]) == close(-0.25 * math.log(0.4) - 0.75 * math.log(0.6))


def test_independent_outputs():
    actual, chances = SCORES[::-1] > 0, expit(SCORES)
    each = [reference.log_loss(actual[:, j], chances[:, j]) for j in range(4)]
    assert lw.log_loss(actual, chances, per_output=True) == close(each)
    for weights in (None, np.ones(3000)):
        assert lw.log_loss(actual, chances, multilabel=True, weights=weights) == close(
            np.mean(each)
        )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8"])
def test_a_certain_miss_is_infinite_unless_clipped(dtype):
    with pytest.warns(lw.LeastwiseWarning, match="probability 0 at row 0"):
        assert lw.log_loss([1, 0], np.zeros(2, dtype)) == math.inf
    assert lw.log_loss([1, 0], np.zeros(2, dtype), clip=1e-15) == close(-math.log(1e-15) / 2)


def test_tiny_losses_keep_their_digits(route):
    assert lw.log_loss(np.zeros(2, int), np.full(2, 1e-20)) == close(1e-20)
    assert lw.log_loss(np.ones(2, int), np.full(2, 60.0), logits=True) == close(math.exp(-60))


def test_the_order_of_classes():
    chances = [[0.9, 0.1], [0.2, 0.8]]
    expected = pytest.approx(0.1643, abs=1e-4)
    assert lw.log_loss(["z", "a"], chances, labels=["z", "a"]) == expected
    assert lw.log_loss(["z", "a"], pd.DataFrame(chances, columns=["p_z", "p_a"])) == expected
    assert lw.log_loss(["yes", "no"], chances, labels=["yes", "no"]) == expected
    assert lw.log_loss([True, False], [0.1, 0.8], labels=[1, 0]) == expected
    assert lw.log_loss([1, 0], [0.1, 0.8], labels=[1, 0]) == expected
    assert lw.error_rate(np.eye(10), np.full((10, 10), 0.1)) == 0.9
    assert lw.error_rate(["yes", "no", "no"], ["yes", "no", "maybe"]) == 1 / 3
    assert lw.error_rate([0, 1], [0.2, 0.4], threshold=0.3) == 0


@pytest.mark.parametrize(
    ("actual", "predicted", "options", "message"),
    [
        ([0, 1], [0.2, 1.5], {}, "predicted is 1.5 at row 1.*logits=True"),
        ([0, 1], [-1e-20, 0.5], {}, "at row 0.*logits=True"),
        ([0, 1], [[0.5, 0.5], [0.9, 0.6]], {}, "sums to 1.5 at row 1.*logits=True"),
        ([0, 1, 2], [0.1, 0.2, 0.3], {}, "3 classes .* probabilities for 2"),
        (["a", "a"], [0.1, 0.2], {}, "1 class .* labels="),
        (["a", "c"], [0.1, 0.2], {"labels": ["a", "b"]}, "actual is 'c' at row 1"),
        (["a", None], [0.1, 0.2], {}, "actual is missing at row 1"),
        ([0, 1], ["a", "b"], {}, "holds text"),
        ([[1, 1], [0, 1]], [[0.5, 0.5]] * 2, {}, "multilabel=True"),
        ([0, 1], [[np.inf, 0], [0, 1]], {"logits": True}, "must be finite"),
    ],
)
def test_bad_input_is_refused_with_its_place(actual, predicted, options, message, route):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.log_loss(actual, predicted, **options)


def test_classes_named_in_two_ways_are_refused():
    with pytest.raises(lw.LeastwiseError, match="same way"):
        lw.error_rate(["a", "b", "c"], [0, 1, 2])


@pytest.mark.parametrize("actual", [NAMES[BINARY][:200], NAMES[CLASSES][:200]])
def test_works_as_a_scikit_learn_scorer(actual):
    ours = reference.make_scorer(
        lw.log_loss, response_method="predict_proba", greater_is_better=False
    )
    scores = [
        cross_val_score(LogisticRegression(), SCORES[:200], actual, scoring=s, cv=2)
        for s in (ours, "neg_log_loss")
    ]
    np.testing.assert_allclose(*scores, rtol=1e-12)


@pytest.mark.parametrize("copies", [1, 50])
def test_the_quick_routes_refuse_what_the_general_one_does(copies, route):
    binary, chance = np.tile(BINARY, copies), np.tile(CHANCES[:, 0], copies)
    classes, chances = np.tile(CLASSES, copies), np.tile(CHANCES, (copies, 1))
    assert lw.brier(binary, chance) == close(np.mean((binary - chance) ** 2))
    assert lw.error_rate(binary, chance) == close(np.mean(binary != (chance > 0.5)))
    assert lw.error_rate(classes, binary) == close(np.mean(classes != binary))
    chance[-1], chances[-1] = 1.5, 0.5
    for metric in (lw.log_loss, lw.brier, lw.error_rate):
        with pytest.raises(lw.LeastwiseError, match=r"1\.5 at row"):
            metric(binary, chance)
    with pytest.raises(lw.LeastwiseError, match="sums to 2"):
        lw.log_loss(classes, chances)
    with pytest.raises(lw.LeastwiseError, match="5 classes"):
        lw.log_loss(np.append(classes[:-2], 4), chances[:-1])
