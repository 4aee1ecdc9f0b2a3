"""Saying what a mistyped name was likely meant to be."""

from collections.abc import Collection
from difflib import get_close_matches


def suggest(name: str, known: Collection[str], prefix: str = "") -> str:
    nearest = get_close_matches(name, known, 2, 0.5)
    if nearest:
        return f"did you mean {' or '.join(prefix + each for each in nearest)}?"
    return f"the choices are {', '.join(sorted(known))}" if known else "there are none"
