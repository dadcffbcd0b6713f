"""Users' text, made safe for a terminal."""

import re

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with each control character spelled out, so that a name cannot move the cursor or set the title."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
