"""Django's SQLite backend, except that a file which it creates is for its owner only."""
