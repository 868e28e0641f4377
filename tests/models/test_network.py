import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import leastwise as lw
from leastwise.solvers import epochs

PENGUINS = Path(lw.__file__).parent / "examples" / "penguins.csv"
random = np.random.default_rng(0)
X = random.uniform(-2, 2, (1200, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1]
TRAIN, TEST = slice(1000), slice(1000, None)


def network(*hidden, activation="relu", **settings):
    return lw.Network(hidden, activation, solver=lw.Descent(**settings))


@pytest.mark.parametrize(
    "model",
    [
        lw.Network(),
        network(32, 32, activation="tanh"),
        network(32, 32, activation="sigmoid", epochs=400),
        network(32, 32, method="momentum"),
        network(32, 32, method="plain", batch=1, epochs=20),
        network(32, 32, batch=None, epochs=400),
    ],
)
def test_it_learns_a_curved_surface_in_any_units(model):
    x, y = X * [1e6, 1e-6] + [1e9, 0], 1e4 * Y + 1e7
    assert lw.r2(y[TEST], lw.fit(x[TRAIN], y[TRAIN], model=model).predict(x[TEST])) > 0.97


def test_several_targets_each_count_alike():
    targets = np.column_stack([1e6 * Y, 1e-3 * X[:, 1] ** 2])
    predicted = lw.fit(X[TRAIN], targets[TRAIN], model=lw.Network()).predict(X[TEST])
    assert min(lw.r2(targets[TEST], predicted, per_output=True)) > 0.99


@pytest.mark.parametrize("loss", [None, "squared"])
@pytest.mark.parametrize("count", [2, 4])
def test_classes(count, loss):
    labels = np.array(list("abcd"))[np.digitize(Y, np.quantile(Y, np.arange(1, count) / count))]
    fit = lw.fit(X[TRAIN], labels[TRAIN], model=lw.Network(loss=loss))
    assert np.mean(fit.predict(X[TEST]) == labels[TEST]) > 0.9
    assert fit.predict_proba(X[TEST]).sum(axis=1) == pytest.approx(1)


def test_a_quantile():
    y = Y + np.random.default_rng(1).normal(size=len(Y))
    fit = lw.fit(X, y, model=lw.Network(loss="pinball", quantile=0.9, solver=lw.Descent()))
    assert np.mean(y < fit.predict(X)) == pytest.approx(0.9, abs=0.04)


def test_with_no_hidden_layer_weight_decay_is_weighted_ridge():
    weights, y = np.exp(X[:, 0]), Y + X[:, 0]
    model = lw.Network((), penalty=0.5, solver=lw.Descent(batch=None, epochs=1000))
    fit, ridge = (lw.fit(X, y, model=m, weights=weights) for m in (model, lw.Ridge(0.5)))
    assert fit.predict(X) == pytest.approx(ridge.predict(X), abs=1e-3)


def test_the_best_epoch_and_the_best_restart_are_kept():
    y = Y + np.random.default_rng(1).normal(size=len(Y))
    solver = lw.Descent(epochs=300, validation=(X[TEST], y[TEST]))
    fit = lw.fit(X[:60], y[:60], model=lw.Network(restarts=3, solver=solver))
    assert fit.history.best_epoch < 300 == fit.history.epochs
    assert len(set(fit.restarts)) == 3
    found = lw.mse(y[TEST], fit.predict(X[TEST]))
    assert (min(fit.history.validation), min(fit.restarts)) == pytest.approx(
        (found, found), rel=1e-5
    )


def test_neither_threads_nor_shards_change_the_answer(monkeypatch):
    model = network(20, 20, batch=500, epochs=5)
    whole = lw.fit(X, Y, model=model).predict(X)
    monkeypatch.setattr(epochs, "_SHARD", 1)
    sharded = lw.fit(X, Y, model=model).predict(X)
    assert sharded == pytest.approx(whole, abs=1e-4)
    monkeypatch.setenv("LEASTWISE_THREADS", "1")
    assert lw.fit(X, Y, model=model).predict(X) == pytest.approx(sharded, abs=1e-12)


@pytest.mark.parametrize("name", ["housing.csv", "Concrete_Data.xls"])
def test_defaults_are_no_worse_than_scikit_learns(reference, name):
    from sklearn.neural_network import MLPRegressor

    table = lw.read(reference(f"tables/{name}"))
    names = [n for n, column in table.columns.items() if column.kind == "number"]
    rows = np.column_stack([table.parts[0].read(names).numbers(n) for n in names])
    rows = np.random.default_rng(0).permutation(rows[np.isfinite(rows).all(axis=1)])
    train, test = rows[len(rows) // 5 :], rows[: len(rows) // 5]
    centre, scale = train.mean(axis=0), train.std(axis=0)
    known, new = (train - centre) / scale, (test - centre) / scale
    with warnings.catch_warnings(action="ignore"):
        peer = MLPRegressor(random_state=0).fit(known[:, :-1], known[:, -1])
    ours = lw.fit(train[:, :-1], train[:, -1], model=lw.Network()).predict(test[:, :-1])
    assert lw.rmse(test[:, -1], ours) <= lw.rmse(new[:, -1], peer.predict(new[:, :-1])) * scale[-1]


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("hidden", [(3,), (16, 3, 16)])
@pytest.mark.parametrize("rows", [60, 2000])
def test_a_linear_autoencoder_finds_the_principal_components(rows, hidden, scale):
    random = np.random.default_rng(2)
    x = random.normal(size=(rows, 10)) @ random.normal(size=(10, 10)) * np.arange(1, 11) + 50
    fit = lw.fit(x, model=lw.Autoencoder(hidden, "linear", scale=scale))
    units = x.std(axis=0) if scale else np.sqrt(x.var(axis=0).mean())
    least = np.sum(np.linalg.svd((x - x.mean(axis=0)) / units)[1][3:] ** 2) / x.size
    errors = (((x - fit.reconstruct(x)) / units) ** 2).mean(axis=1)
    assert least <= errors.mean() <= 1.02 * least
    assert fit.reconstruction_error(x) == pytest.approx(errors)
    assert (fit.mse, fit.encode(x).shape) == (pytest.approx(errors.mean()), (rows, 3))


def test_the_row_off_a_curve_is_the_most_unusual():
    t = np.linspace(-1, 1, 500)
    x = np.column_stack([t, t**2, np.sin(2 * t)])
    x[3, 0], x[250, 1] = np.nan, 0.9
    fit = lw.fit(x, model=lw.Autoencoder((16, 1, 16), unusual=3))
    worst = np.argmax(abs(x[250] - fit.reconstruct(x[250:251])[0]) / x[4:].std(axis=0))
    assert (fit.unusual.rows[0], fit.unusual.columns[0], len(fit.unusual.rows)) == (
        250,
        f"x{worst}",
        3,
    )
    assert fit.mse < 0.02


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: lw.Network((8, 0)), "layer's size must be"),
        (lambda: lw.Network(-3), "layer's size must be"),
        (lambda: lw.Network((2.5,)), "layer's size must be"),
        (lambda: lw.Network((16_000, 16_000)), "the limit is"),
        (lambda: lw.Network(activation="tan"), "Did you mean 'tanh'"),
        (lambda: lw.Network(penalty=-1), "penalty must be"),
        (lambda: lw.Network(restarts=0), "restarts must be"),
        (lambda: lw.Network(loss="cross_entropy"), "does not suit"),
        (lambda: network(8, method="plain", rate=50), "diverged"),
        (lambda: lw.Autoencoder(()), "needs a hidden layer"),
    ],
)
def test_bad_settings(model, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.fit(X, Y, model=model())


def test_cross_validation():
    assert lw.cross_validate(X, Y, model=network(16, 16), folds=3).cv["r2"].value > 0.95


@pytest.mark.parametrize(
    ("flags", "column"),
    [
        ("--model network --target species --hidden 8,4 --restarts 2", "probability_Gentoo"),
        (
            "--model autoencoder --hidden 8,3,8 --unusual 2",
            "code3",
        ),
    ],
)
def test_the_command_fits_saves_and_predicts(run, tmp_path, flags, column):
    saved = tmp_path / "model.json"
    done = run("fit", PENGUINS, *flags.split(), "--epochs", 20, "--json", "--save", saved)
    assert len(json.loads(done.out)["history"]["training"]) == 20
    assert lw.load(saved).to_dict() == json.loads(done.out)
    assert column in run("predict", saved, PENGUINS).out.splitlines()[0]
    assert run("fit", PENGUINS, *flags.split(), "--hidden", "8,a").status == 2


@pytest.mark.parametrize(
    ("model", "y", "classes"),
    [
        (lw.Network(), [0, 1, 2], ()),
        (lw.Network(kind="classes"), [0, 1, 2], ("0", "1", "2")),
        (lw.Trees(kind="classes"), [0, 1, 2], ("0", "1", "2")),
        (lw.Trees(), [0, 1, 1], ("0", "1")),
        (lw.Trees(kind="numbers"), [0, 1, 1], ()),
    ],
)
def test_the_kind_settles_what_a_numbered_target_is(model, y, classes, tmp_path):
    fit = lw.fit([1, 2, 3] * 20, y * 20, model=model)
    assert fit.design.classes == classes
    fit.save(tmp_path / "model.json")
    assert lw.load(tmp_path / "model.json").specification.kind == model.kind


def test_an_unknown_kind_is_refused():
    with pytest.raises(lw.LeastwiseError, match="Did you mean 'classes'"):
        lw.fit([1, 2, 3], [0, 1, 2], model=lw.Trees(kind="class"))
