"""Drives any `trunkline` command from outside, and sets its speed and memory against the targets."""
