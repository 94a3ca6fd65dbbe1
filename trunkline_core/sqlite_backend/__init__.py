"""Django's SQLite backend, except that a new file is for its owner only, and no migration gives an id again."""
