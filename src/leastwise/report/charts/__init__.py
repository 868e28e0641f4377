"""Each plot, described once as plain data. The page draws it as SVG, and `plot` with matplotlib."""
