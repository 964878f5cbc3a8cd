"""Makes text from a file or a program safe to show."""

import re


def printable(text: str) -> str:
    """Without a terminal's escape sequences and control characters, but for tabs and line feeds."""
    text = text.replace("\r\n", "\n")
    text = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", text)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", text)
