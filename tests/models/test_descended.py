import json
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

import leastwise as lw
from leastwise.data import feed
from leastwise.engine import progress
from leastwise.solvers import conditioning
from leastwise.solvers.epochs import Run

random = np.random.default_rng(0)
X = random.normal(size=(400, 3)) @ [[1, 1, 0], [0, 0.1, 0], [0, 0, 1]] * [1, 1e3, 1e-3] + [
    0,
    1e5,
    0,
]
Y = X @ [2, 0.003, 500] + random.normal(size=400)
NOISY = random.normal(size=(120, 40)), random.normal(size=120)


def linear(loss="squared", **settings):
    return lw.Linear(loss=loss, solver=lw.Descent(**settings))


def estimates(fit):
    return np.array([c.estimate for c in fit.coefficients])


def test_defaults_need_no_scaling_and_report_in_the_users_units():
    fit = lw.fit([1000, 2000, 3000, 4000], [1, 2, 3, 4], model=linear())
    assert estimates(fit) == pytest.approx([0, 0.001], abs=1e-8)
    assert (fit.model, fit.specification, fit.history.stopped) == ("linear", linear(), "converged")


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "plain", "rate": 1.02},
        {"method": "momentum", "rate": 9, "batch": 1},
        {"rate": 1e6},
    ],
)
def test_divergence_is_an_error(settings):
    with pytest.raises(lw.LeastwiseError, match=r"diverged.*--rate"):
        lw.fit([1000, 2000, 3000, 4000], [1, 2, 3, 4], model=linear(**settings))


@pytest.mark.parametrize("method", ["plain", "momentum", "adam"])
@pytest.mark.parametrize("batch", [1, 32, None])
def test_every_method_and_batch_reaches_least_squares(method, batch):
    weights = np.linspace(0.1, 3, len(Y))
    fit = lw.fit(X, Y, model=linear(method=method, batch=batch), weights=weights)
    exact = lw.mse(Y, lw.fit(X, Y, weights=weights).predict(X), weights=weights)
    assert lw.mse(Y, fit.predict(X), weights=weights) == pytest.approx(fit.mse)
    assert fit.mse == pytest.approx(exact, rel=1e-3 if batch else 1e-10)
    assert fit.history.training[-1] == pytest.approx(exact, rel=0.01)
    assert not fit.findings


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("auto-mpg.csv", "mpg"),
        ("winequality-red.csv", "quality"),
        ("AirQualityUCI.csv", "C6H6(GT)"),
        ("hour.csv", "cnt"),
        ("penguins.csv", "body_mass_g"),
        ("housing.csv", "median_house_value"),
        ("anscombe.csv", "y"),
        ("Concrete_Data.xls", None),
        ("API_SP.POP.TOTL_DS2_en_csv_v2.csv", "2016"),
    ],
)
def test_real_tables_unscaled(reference, name, target):
    table = lw.read(reference(f"tables/{name}"))
    target = target or list(table.columns)[-1]
    exact, fit = lw.fit(table, target), lw.fit(table, target, model=linear())
    least = exact.residual_sd**2 * exact.degrees_of_freedom / exact.rows.used
    variance = np.nanvar(table.parts[0].read([target]).numbers(target))
    assert fit.mse <= 1.01 * least + 1e-6 * variance


def test_a_given_rate_takes_textbook_steps_on_standardised_columns():
    z, b = (X - X.mean(0)) / X.std(0), np.zeros(3)
    for epoch in range(1, 6):
        b -= 0.2 / epoch * 2 * z.T @ (z @ b + Y.mean() - Y) / len(Y)
    model = linear(method="plain", rate=0.2, batch="full", epochs=5, schedule="inverse")
    fit = lw.fit(X, Y, model=model)
    assert estimates(fit)[1:] == pytest.approx(b / X.std(0))
    assert (fit.history.stopped, fit.history.converged) == ("epochs", False)
    assert "did not converge" in fit.findings[0].message


@pytest.mark.parametrize(("loss", "quantile"), [("absolute", 0.5), ("pinball", 0.9)])
def test_kinked_losses_reach_the_linear_programme(loss, quantile):
    z, eye = np.column_stack([np.ones(len(Y)), (X - X.mean(0)) / X.std(0)]), np.eye(len(Y))
    costs = np.repeat([0, quantile, 1 - quantile], [4, len(Y), len(Y)]) / len(Y)
    bounds = [(None, None)] * 4 + [(0, None)] * 2 * len(Y)
    best = linprog(costs, A_eq=np.hstack([z, eye, -eye]), b_eq=Y, bounds=bounds).fun
    fit = lw.fit(X, Y, model=lw.Linear(loss=loss, quantile=quantile))
    assert lw.pinball(Y, fit.predict(X), quantile=quantile) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("settings", "metric"),
    [
        ({"loss": "huber", "delta": 0.7}, lambda *pair: lw.huber(*pair, delta=0.7)),
        ({"loss": "squared-log"}, lw.msle),
    ],
)
def test_smooth_losses_reach_their_minimum(settings, metric, intercept):
    x = np.linspace(1, 50, 300)
    y = 3 * x * np.random.default_rng(1).lognormal(0, 0.3, 300)
    best = minimize(lambda b: metric(y, intercept * b[0] + b[1] * x), [0, 3], method="Nelder-Mead")
    fit = lw.fit(
        x, y, model=lw.Linear(intercept=intercept, solver=lw.Descent(epochs=300), **settings)
    )
    assert metric(y, fit.predict(x)) == pytest.approx(best.fun, rel=1e-3)


def spanning(rows, seed):
    """A target that spans several orders of magnitude."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    return x, np.exp(3 + x @ [1.2, -0.8, 0.4] + 0.7 * random.normal(size=rows))


@pytest.mark.parametrize("batch", [1, 128, None])
@pytest.mark.parametrize("rows", [60, 300, 1500])
def test_the_squared_log_loss_ends_defined_and_below_that_of_a_constant(rows, batch):
    for seed in range(4):
        x, y = spanning(rows, seed)
        fit = lw.fit(x, y, model=lw.Linear(loss="squared_log", solver=lw.Descent(batch=batch)))
        assert lw.msle(y, fit.predict(x)) < 0.9 * np.log1p(y).var()


def test_the_squared_log_loss_reaches_its_minimum_over_orders_of_magnitude():
    x, y = spanning(5000, 0)

    def loss(b):
        predicted = b[0] + x @ b[1:]
        return np.mean((np.log1p(predicted) - np.log1p(y)) ** 2) if predicted.min() > -1 else np.inf

    best = minimize(loss, [20, 1, -1, 1], method="Nelder-Mead", options={"maxiter": 5000})
    fit = lw.fit(x, y, model=lw.Linear(loss="squared_log"))
    assert lw.msle(y, fit.predict(x)) == pytest.approx(best.fun, rel=0.01)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_gross_outliers_do_not_move_a_robust_fit_in_any_units(loss):
    y = Y + 1e5 * (np.arange(len(Y)) < 25)
    fit = lw.fit(X, y, model=lw.Linear(loss=loss))
    assert lw.rmse(Y, fit.predict(X)) < 1.1
    other = lw.fit(X * 64, y / 1024, model=lw.Linear(loss=loss))
    assert other.predict(X * 64) * 1024 == pytest.approx(fit.predict(X))


@pytest.mark.parametrize("penalty", [0.3, None])
@pytest.mark.parametrize("batch", [None, 128, 1])
def test_ridge_matches_its_exact_solution(penalty, batch):
    model = lw.Ridge(penalty, degree=2, solver=lw.Descent("plain", batch=batch))
    fit, exact = lw.fit(X, Y, model=model), lw.fit(X, Y, model=lw.Ridge(penalty, degree=2))
    assert fit.penalty == exact.penalty
    assert fit.predict(X) == pytest.approx(exact.predict(X), abs=0.05 if batch else 1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("penalty", [0, 0.01])
def test_classifiers_match_newtons_method(classes, penalty):
    score = Y + np.random.default_rng(2).normal(0, 8, len(Y))
    labels = np.array(list("abc"))[np.argsort(np.argsort(score)) * classes // len(Y)]
    exact = lw.fit(X, labels, model=lw.Logistic(penalty=penalty))
    fit = lw.fit(
        X, labels, model=lw.Logistic(penalty=penalty, solver=lw.Descent(batch=None, epochs=400))
    )
    assert [(c.term, c.outcome) for c in fit.coefficients] == [
        (c.term, c.outcome) for c in exact.coefficients
    ]
    assert estimates(fit) == pytest.approx(estimates(exact), rel=1e-3)
    assert fit.predict_proba(X) == pytest.approx(exact.predict_proba(X), abs=1e-5)
    squared = lw.fit(X, labels, model=lw.Logistic(loss="squared"))
    assert squared.brier <= exact.brier * 1.001


def test_cross_entropy_learns_faster_than_squared_error():
    labels, solver = np.median(Y) < Y, lw.Descent("plain", rate=0.1, epochs=5)
    fast, slow = (
        lw.fit(X, labels, model=lw.Logistic(loss=x, solver=solver)) for x in ("log", "squared")
    )
    assert fast.brier < slow.brier
    assert len(slow.history.error_rate) == 5


def test_separation_is_named():
    fit = lw.fit([10, 11, 12, 13], [0, 0, 1, 1], model=lw.Logistic(solver=lw.Descent()))
    assert fit.predict([10, 11, 12, 13]).tolist() == [0, 0, 1, 1]
    assert [finding.check for finding in fit.findings] == ["separation"]


@pytest.mark.parametrize("rate", [None, 0.1])
def test_a_redundant_column_is_left_unestimated(rate):
    x = np.arange(1.0, 7)
    model = linear(method="plain", rate=rate)
    fit = lw.fit({"x": x, "z": 1.8 * x + 32}, [2, 3, 7, 8, 9, 13], model=model)
    assert estimates(fit) == pytest.approx([-0.4, 2.114, np.nan], abs=1e-3, nan_ok=True)
    assert "not estimated: z" in fit.notes[0]


@pytest.mark.parametrize(
    ("patience", "stopped"), [(None, "epochs"), (50, "epochs"), (3, "patience")]
)
def test_the_best_weights_are_restored_however_the_run_ends(patience, stopped):
    # The slope climbs to 2, and passes the validation rows' slope of 1.3 in epoch 2.
    x = np.array([-1.0, 0, 1])
    model = linear(method="plain", rate=0.2, epochs=9, patience=patience, validation=(x, 1.3 * x))
    fit = lw.fit(x, 2 * x, model=model)
    history = fit.history
    assert (history.best_epoch, history.stopped, history.epochs) == (
        2,
        stopped,
        5 if patience == 3 else 9,
    )
    assert estimates(fit)[1] == pytest.approx(2 * (1 - 0.6**2))
    assert lw.mse(1.3 * x, fit.predict(x)) == pytest.approx(min(history.validation))


def test_a_held_out_share_stops_overfitting_and_keeps_groups_together():
    fit = lw.fit(*NOISY, model=linear(patience=5, validation=0.25), group=np.arange(120) // 40)
    assert (fit.history.stopped, fit.history.validation_rows) == ("patience", 40)
    assert lw.fit(*NOISY, model=linear(patience=5)).history.validation_rows == 24


def test_the_path_runs_down_the_cost_surface():
    x = X[:, 0]
    fit, exact = lw.fit(x, Y, model=linear(method="plain", rate=0.1, batch=None)), lw.fit(x, Y)
    path = fit.path
    assert path.exact == pytest.approx(estimates(exact))
    assert (path.intercepts[-1], path.slopes[-1]) == pytest.approx(estimates(fit))
    for at in (0, 3):
        point = np.array([path.intercepts[at], path.slopes[at]])
        gap, mse = point - path.exact, lw.mse(Y, point[0] + point[1] * x)
        assert path.mse[at] == pytest.approx(mse)
        assert path.least_mse + gap @ path.quadratic @ gap == pytest.approx(mse)
    assert "least squares" in repr(fit)


@pytest.mark.parametrize("batch", [128, None])
def test_sorted_rows_stream_in_bounded_memory(monkeypatch, batch):
    random = np.random.default_rng(3)
    x = random.normal(size=(140_000, 2)) @ [[1, 1], [0, 0.2]]
    y = x @ [1, -2] + random.normal(size=len(x))
    x, y = x[np.argsort(y)], np.sort(y)
    monkeypatch.setattr(feed, "BUDGET", 2**17)
    fit = lw.fit(x, y, model=linear(method="plain", batch=batch, epochs=12))
    assert fit.mse == pytest.approx(lw.mse(y, lw.fit(x, y).predict(x)), rel=0.01 if batch else 1e-9)


def test_a_design_too_wide_to_whiten_still_descends(monkeypatch):
    monkeypatch.setattr(conditioning, "MAX_TURNED", 10)
    fit = lw.fit(*NOISY, model=linear(batch=16))
    assert fit.mse == pytest.approx(lw.mse(NOISY[1], lw.fit(*NOISY).predict(NOISY[0])), rel=0.01)
    assert fit.history.converged is None


def test_the_seed_decides_and_the_layout_does_not():
    one = estimates(lw.fit(X, Y, model=linear(epochs=3)))
    assert estimates(lw.fit(np.asfortranarray(X), Y, model=linear(epochs=3))) == pytest.approx(one)
    assert estimates(lw.fit(X, Y, model=linear(epochs=3), seed=1)) != pytest.approx(one)


def test_validation_curves_and_saving(tmp_path):
    errors = lw.cross_validate(X, Y, model=linear())
    assert errors.cv["mse"].value == pytest.approx(
        lw.cross_validate(X, Y).cv["mse"].value, rel=0.01
    )
    curve = lw.complexity_curve(X[:, 0], Y, model=linear(), values=[1, 2])
    assert [point.at for point in curve.points] == [1, 2]
    fit = lw.fit(X[:, :1], Y, model=linear(validation=(X[:9, :1], Y[:9])))
    fit.save(tmp_path / "model.json")
    loaded = lw.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(X[:, :1]), fit.predict(X[:, :1]))
    assert loaded.to_dict() == fit.to_dict()


def test_progress_is_shown():
    done = []

    @contextmanager
    def display(doing, total, unit):
        yield done.append if unit == "epochs" else id

    with progress.shown_by(display):
        lw.fit(X, Y, model=linear(epochs=7))
    assert sum(done) == pytest.approx(7)


@pytest.mark.parametrize("job", [lw.fit, lw.cross_validate])
def test_an_interrupt_ends_an_endless_run(job, monkeypatch):
    record, under_way = Run._record, threading.Event()

    def recorded(run, means):
        under_way.set()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        record(run, means)

    def waited(future):
        under_way.wait()
        raise KeyboardInterrupt

    # Ctrl-C reaches the main thread, which either trains or waits for those that do.
    with monkeypatch.context() as patch:
        patch.setattr(Run, "_record", recorded)
        patch.setattr(Future, "result", waited)
        with pytest.raises(KeyboardInterrupt):
            job(X, Y, model=linear(epochs=10**9, tolerance=0))
    # This would wait for ever if the pool's threads were still training.
    assert lw.cross_validate(X, Y, model=linear(epochs=1)).rows == len(Y)


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (lambda: linear(rate=0), Y, "rate must be a positive number"),
        (lambda: linear(rate=float("nan")), Y, "rate must be a positive number"),
        (linear, Y * 1e-170, "too small to square"),
        (linear, Y * 1e170, "too large to square"),
        (lambda: linear(validation=(X[:, :2], Y)), Y, "The validation rows .* lack 'x2'"),
        (lambda: linear(batch=0), Y, "batch must be"),
        (lambda: linear(epochs=-1), Y, "epochs must be"),
        (lambda: linear(method="adm"), Y, "Did you mean 'adam'"),
        (lambda: linear(validation=1.5), Y, "validation share"),
        (lambda: linear("hubber"), Y, "Did you mean 'huber'"),
        (lambda: linear("cross-entropy"), Y, "does not suit"),
        (lambda: linear("squared_log"), -Y, "above -1"),
        (lambda: lw.Linear(loss="pinball", quantile=1), Y, "quantile must be"),
        (lambda: lw.Linear(loss="absolute", delta=1), Y, "belongs to the huber loss"),
        (lambda: lw.Linear(solver="adam"), Y, "solver must be a Descent"),
        (lambda: lw.Logistic(loss="huber"), Y > 300, "does not suit"),
        (lambda: lw.Logistic(solver=lw.Descent()), Y > 1e9, "same value"),
    ],
)
def test_bad_settings(model, target, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(X, target, model=model())


@pytest.mark.parametrize("target", ["log(y)", "sqrt(y)"])
@pytest.mark.parametrize(("loss", "quantile"), [("absolute", 0.5), ("pinball", 0.9)])
def test_a_quantile_is_never_turned_back_into_a_mean(target, loss, quantile):
    table = {"x": X[:, 0], "y": np.exp(X[:, 0] / 4 + 1e3 * X[:, 2])}
    model, formula = lw.Linear(loss=loss, quantile=quantile), f"{target} ~ x"
    fitted = lw.fit(table, formula, model=model).predict(table)
    for predicted in fitted, lw.out_of_fold(table, formula, model=model)["predicted"]:
        assert np.mean(table["y"] < predicted) == pytest.approx(quantile, abs=0.02)


def test_a_quantile_of_a_falling_transformation_is_refused():
    model = lw.Linear(loss="pinball", quantile=0.9)
    with pytest.raises(lw.LeastwiseError, match="does not rise"):
        lw.fit({"x": X[:, 0], "y": Y}, "I(1 / y) ~ x", model=model)


def test_the_command(run, tmp_path):
    for name, rows in (("rows.csv", slice(300)), ("later.csv", slice(300, None))):
        table = np.column_stack([X, Y])[rows]
        np.savetxt(tmp_path / name, table, delimiter=",", header="a,b,c,y", comments="")
    flags = "--target y --loss pinball --quantile 0.8 --method momentum --batch full --json"
    done = run("fit", tmp_path / "rows.csv", *flags.split(), "--validation", tmp_path / "later.csv")
    said = json.loads(done.out)
    assert (said["quantile"], said["history"]["validation_rows"]) == (0.8, 100)
    refused = run("fit", tmp_path / "rows.csv", "--target", "y", "--rate", "-1")
    assert (refused.status, "rate must be" in refused.err) == (2, True)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_full_batches_find_a_smooth_minimum_in_few_passes(loss):
    random = np.random.default_rng(4)
    x = random.normal(size=(50_000, 3)) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 9]]
    y = x @ [1, -2, 0.1] + random.standard_t(3, len(x))
    settings = {"delta": 1} if loss == "huber" else {}
    fit = lw.fit(x, y, model=lw.Linear(loss=loss, solver=lw.Descent(batch=None), **settings))
    assert (fit.history.stopped, fit.history.epochs < 30) == ("converged", True)
    errors = y - fit.predict(x)
    pulls = {"squared": errors, "huber": errors.clip(-1, 1), "absolute": np.sign(errors)}[loss]
    assert pulls @ (x / x.std(0)) / len(x) == pytest.approx(
        0, abs=1e-3 if loss == "absolute" else 1e-6
    )
