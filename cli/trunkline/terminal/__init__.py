"""Reading arguments and printing text."""

CANCELLED = 130  # what a shell reports for Ctrl-C
