"""Each loss once: its value and derivatives."""
