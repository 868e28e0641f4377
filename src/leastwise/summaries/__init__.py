"""Statistics that absorb a block of rows and merge with one another."""
