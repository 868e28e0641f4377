"""Files, frames and arrays as blocks of numbers; terms; folds."""
