"""The database as a whole: opening, importing, copying, pruning and checking it."""
