"""A result as one page, which needs no network and no script."""
