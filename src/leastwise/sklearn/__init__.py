"""scikit-learn estimators, as thin fronts on the models."""
