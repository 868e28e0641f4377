"""Cross-validation and curves, against a small model protocol."""
