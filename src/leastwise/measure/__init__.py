"""Metrics, their intervals, paired comparisons and images."""
