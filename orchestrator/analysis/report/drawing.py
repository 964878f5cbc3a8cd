"""What all figures share: a style, a size, and the way into a page."""

import io
import math
import warnings
from base64 import b64encode
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

BLUE = "#2166ac"
ORANGE = "#e08214"
RED = "#b2182b"
GREY = "#999999"
_PAGE_INCHES = 9
_PHONE_INCHES = 3.7
_STYLE: Any = {
    "text.parse_math": False,  # a user's $ is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
}
_narrow = ContextVar("narrow", default=False)


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


def is_narrow() -> bool:
    """Whether the figure that is being drawn is for a phone."""
    return _narrow.get()


class _StyledFigure(Figure):
    """Keeps our style when it is saved, which is when its ticks are made."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """Lets a notebook show it without pyplot."""
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=100)
        return stream.getvalue()


def canvas(*, rows: int = 1, columns: int = 1, height: float = 3) -> tuple[Figure, Any]:
    """Makes a figure of the page's width, with its axes in a flat array."""
    width: float = _PAGE_INCHES
    if is_narrow():  # the columns go below each other, and tall ones shrink a little
        width = _PHONE_INCHES
        height = min(height, 0.8 * height + 0.4) * columns
        rows *= columns
        columns = 1
    figure = _StyledFigure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def panels(count: int, *, columns: int, height: float) -> tuple[Figure, Any]:
    """Makes a canvas with just that many axes, so its last row may not be full."""
    rows = max(math.ceil(count / columns), 1)
    figure, grid = canvas(rows=rows, columns=columns, height=height)
    for unused in grid[count:]:
        unused.remove()
    return figure, grid[:count]


def label(name: object, most: int = 28) -> str:
    """Makes a name printable, and cuts out its middle if it has more characters than `most`."""
    if is_narrow():
        has_a_whole_line = most > 50
        most = min(most, 44 if has_a_whole_line else 18)
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}…{text[1 - half :]}"


@dataclass(frozen=True)
class Image:
    figure: Figure
    source: str  # for an `img` tag, in which nothing can run

    @classmethod
    def of(cls, figure: Figure) -> "Image":
        stream = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # a browser has glyphs that our font lacks
            figure.savefig(stream, format="svg", dpi=120, metadata={"Date": None})
        return cls(figure, f"data:image/svg+xml;base64,{b64encode(stream.getvalue()).decode()}")


def images(draw: Callable[[], Figure]) -> dict[str, Image]:
    """Draws a figure twice. The keys are the CSS classes for a wide screen and a narrow one."""
    with styled():
        wide = draw()
        token = _narrow.set(True)
        try:
            narrow = draw()
        finally:
            _narrow.reset(token)
    return {"wide": Image.of(wide), "narrow": Image.of(narrow)}
