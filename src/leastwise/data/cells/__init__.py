"""What the cells of a column hold, when they come as text."""
