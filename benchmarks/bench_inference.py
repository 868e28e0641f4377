"""What follows a fit: robust errors, influence, tests, predictions and their intervals."""

import numpy as np
from harness import Contest, case, close
from regressions import inference, ols, pandas_frame, polars_frame, regression, ridge

import leastwise as lw

TITLE = "Inference and prediction"


def errors(fit):
    return [coefficient.std_error for coefficient in fit.coefficients]


def robust(name, rows, columns, ours, note="", **theirs):
    @case(f"{name} errors, {rows:,} x {columns}{note}")
    def _():
        x, y = regression(rows, columns)
        peers = {"statsmodels": lambda: inference(ols(x, y, **theirs))}
        return Contest(lambda: errors(lw.fit(x, y, **ours)), peers, close(1e-9))


GROUPS = np.arange(200_000) % 5_000
robust("HC3", 1_000, 10, {"errors": "hc3"}, cov_type="HC3")
# This table's intercept comes out so near zero that its digits take the double-double path.
robust("HC3", 500, 10, {"errors": "hc3"}, ", in double-double", cov_type="HC3")
robust("HC1", 200_000, 20, {"errors": "hc1"}, cov_type="HC1")
clustered = {"errors": "clustered", "group": GROUPS}
robust("clustered", 200_000, 20, clustered, cov_type="cluster", cov_kwds={"groups": GROUPS})
robust("Newey-West", 200_000, 20, {"lags": 10}, cov_type="HAC", cov_kwds={"maxlags": 10})


@case("HC3 and Cook's distances, 200,000 x 50")
def _():
    x, y = regression(200_000, 50)

    def ours():
        fit = lw.fit(x, y, errors="hc3")
        return np.append(errors(fit), fit.influence().cooks_distance)

    def peer():
        fit = ols(x, y, cov_type="HC3")
        return np.append(fit.bse, fit.get_influence().cooks_distance[0])

    return Contest(ours, {"statsmodels": peer}, close(1e-10))


@case("fit and F test of a smaller model, 200,000 x 20")
def _():
    x, y = regression(200_000, 20)
    peers = {"statsmodels": lambda: ols(x, y).f_test("x1 = 0, x2 = 0").statistic}
    return Contest(lambda: lw.fit(x, y).f_test(["x0", "x1"]).statistic, peers, close(1e-9))


@case("a fit for each of 1,000 groups, 200,000 x 5")
def _():
    x, y = regression(200_000, 5)
    frame = pandas_frame(x).assign(y=y, k=np.arange(len(y)) % 1000)

    def statsmodels():
        groups = (rows.to_numpy() for _, rows in frame.groupby("k"))
        return [inference(ols(rows[:, :5], rows[:, 5])) for rows in groups]

    def ours():
        return [errors(fit) for _, fit in lw.fit(frame, "y", by="k").items()]

    return Contest(ours, {"statsmodels": statsmodels}, close(1e-9))


def predicting(rows, name="", frame=np.asarray):
    @case(f"predict {rows:,} x 20{name}")
    def _():
        x, y = regression(max(rows, 1_000), 20)
        data, new = frame(x), frame(x[:rows])
        ours, theirs = lw.fit(data, y), ridge().fit(data, y)
        peers = {"scikit-learn": lambda: theirs.predict(new)}
        limits = {"bare product": lambda: x @ theirs.coef_} if rows > 1000 else {}
        return Contest(lambda: ours.predict(new), peers, close(1e-7), limits)


for count in (1, 2_000_000):
    predicting(count)
    predicting(count, ", pandas", pandas_frame)
    predicting(count, ", Polars", polars_frame)


def intervals(rows):
    @case(f"prediction intervals, {rows:,} x 20")
    def _():
        x, y = regression(max(rows, 1_000), 20)
        ours, theirs, new = lw.fit(x, y), ols(x, y), x[:rows]

        def statsmodels():
            with_ones = np.column_stack([np.ones(rows), new])
            return theirs.get_prediction(with_ones).conf_int(obs=True)[:, 0]

        peers = {"statsmodels": statsmodels}
        return Contest(lambda: ours.predict_interval(new).low, peers, close(1e-9))


intervals(1)
intervals(500_000)
