"""The operator's console: the Django admin, on a port of its own."""
