"""Measure a model's prediction error, minimise it and explain it."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `import leastwise` loads nothing heavy.
_EXPORTS = {
    "errors": "LeastwiseError LeastwiseWarning",
    "measure.metrics": "mse rmse mae msle rmsle mape r2 median_error max_error huber pinball "
    "log_loss brier error_rate snr psnr",
    "measure.scoring": "score",
    "measure.comparison": "compare",
    "measure.accumulator": "Accumulator",
    "measure.images": "compare_images",
    "data.opening": "read",
    "solvers.descent": "Descent",
    "diagnosis.fitting": "fit",
    "models.validating": "cross_validate learning_curve complexity_curve",
    "models.out_of_fold": "out_of_fold",
    "diagnosis.resampling": "bias_variance",
    "models.saving": "load",
    "models.summarised": "summarise Summary",
    "models.linear": "Linear",
    "models.penalised": "Ridge Lasso ElasticNet",
    "models.stepwise": "Stepwise",
    "models.logistic": "Logistic",
    "models.perceptron": "Perceptron",
    "models.network": "Network",
    "models.trees": "Trees",
    "models.autoencoder": "Autoencoder",
    "models.som": "SelfOrganizingMap",
    "diagnosis.diagnosing": "diagnose",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leastwise' has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(f"leastwise.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
