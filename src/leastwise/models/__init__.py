"""One file for each model; saving."""
