import numpy as np
import pandas as pd
import pytest

import leastwise as lw


def greedy(terms, y, count):
    """Forward selection by refitting every candidate: the terms taken, and the last error."""

    def squares(names):
        x = np.column_stack([np.ones(len(y)), *(terms[name] for name in names)])
        return np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2), np.linalg.matrix_rank(x)

    def gain(name):
        (before, rank), (after, higher) = squares(taken), squares([*taken, name])
        return (before - after) / max(higher - rank, 1)

    taken = []
    for _ in range(count):
        taken.append(max((name for name in terms if name not in taken), key=gain))
    return taken, squares(taken)[0] / len(y)


@pytest.mark.parametrize("columns", [8, 120])
@pytest.mark.parametrize("count", [0, 1, 3, 7])
def test_selection_equals_refitting_every_candidate(columns, count):
    random = np.random.default_rng(columns)
    x = random.normal(size=(60, columns)) + random.normal(size=(60, 1))
    frame = pd.DataFrame(x).add_prefix("x").assign(kind=random.choice(list("pqrs"), 60))
    frame["coarse"] = np.where(frame.kind < "r", "low", random.choice(["mid", "top"], 60))
    y = x[:, :4] @ [1, -2, 1, 0.5] + 3 * (frame.kind == "q") + (frame.coarse == "top")
    y = y.to_numpy() + random.normal(size=60)
    terms = {name: pd.get_dummies(frame[[name]], dtype=float) for name in frame}
    taken, error = greedy(terms, y, count)
    fit = lw.fit(frame, y, model=lw.Stepwise(count))
    assert list(dict.fromkeys(name.partition("[")[0] for name in fit.selected)) == taken
    assert fit.residual_sd**2 == pytest.approx(error, rel=1e-10)


def test_all_terms_give_least_squares_and_a_copy_is_passed_over():
    x = np.random.default_rng(0).normal(size=(30, 4))
    y, columns = x.sum(axis=1), np.column_stack([x[:, :3], 1.8 * x[:, 0] + 32])
    found = [c.estimate for c in lw.fit(columns, y, model=lw.Stepwise(4)).coefficients]
    expected = [c.estimate for c in lw.fit(x[:, :3], y).coefficients]
    np.testing.assert_allclose(found, [*expected, 0], atol=1e-12)


def test_the_true_terms_are_found():
    random = np.random.default_rng(1)
    x = random.normal(size=(300, 40))
    y = 3 * x[:, 30] - 2 * x[:, 5] + x[:, 17] + random.normal(size=300)
    assert lw.fit(x, y, model=lw.Stepwise(rule="1se")).selected == ("x30", "x5", "x17")


def test_too_many_terms_are_refused():
    with pytest.raises(lw.LeastwiseError, match="only 1 candidate term"):
        lw.fit([1, 2, 3], [1, 2, 4], model=lw.Stepwise(2))
