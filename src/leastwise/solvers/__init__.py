"""Least squares, coordinate descent, Newton's method and gradient descent."""
