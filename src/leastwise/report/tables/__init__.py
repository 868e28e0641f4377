"""A result's figures as tables, for frames and for documents."""
