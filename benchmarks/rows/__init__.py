"""Each row is a coroutine that takes a `Bench` and returns lines of the table."""
