"""Each loss once: its value and derivatives.

A loss sees one actual value and one raw score. Its module has `value(actual, raw)`, and
`derivatives(actual, raw)`: the slope and the curvature with respect to the raw score. Both are
plain arithmetic, which NumPy runs on arrays and a kernel compiles for float64 scalars. `choice`
selects a loss by an integer code.
"""
