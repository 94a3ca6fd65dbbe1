"""The operator's app: the `admin` command, the console, and the upkeep of the database."""
