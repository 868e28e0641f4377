"""`python -m leastwise` is the `leastwise` command."""

from leastwise.cli import start

if __name__ == "__main__":
    start()
