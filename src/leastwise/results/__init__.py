"""The frozen result types."""
