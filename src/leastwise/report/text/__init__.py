"""Plain text for the terminal: one module, with a `render` function, for each result."""
