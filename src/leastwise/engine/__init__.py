"""The one map-and-merge loop, and the means to run it fast."""
