"""The released migrations import this path."""

from trunkline_core.stored_text import ExactText

__all__ = ["ExactText"]
