"""`python -m leastwise` is the `leastwise` command."""

from leastwise.cli import main

if __name__ == "__main__":
    main()
