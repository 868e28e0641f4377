"""Text, HTML and plots from finished results. No statistic is computed here."""
