"""The error budget, the verdict, advice and checks."""
