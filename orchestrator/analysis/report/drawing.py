"""What all figures share."""

import io
import warnings
from base64 import b64encode
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import matplotlib.ticker
from matplotlib.figure import Figure

BLUE, ORANGE, RED, GREY = "#2166ac", "#e08214", "#b2182b", "#999999"
_STYLE: Any = {
    "text.parse_math": False,  # a user's $ is a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
}


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


class _Shown(Figure):
    """A notebook shows it without pyplot. Ticks are made at drawing, which so needs the style."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(stream := io.BytesIO(), format="png", dpi=100)
        return stream.getvalue()


def canvas(rows: int = 1, columns: int = 1, height: float = 3) -> tuple[Figure, Any]:
    """A figure of the page's width, and its axes as a flat array."""
    figure = _Shown((9, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def label(name: object, most: int = 28) -> str:
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def plain_log(axis: Any) -> None:
    """Labels a log scale without Matplotlib's mathematics, which the style turns off."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(matplotlib.ticker.NullFormatter())


def as_image(figure: Figure) -> str:
    """For an `img` tag, in which nothing can run."""
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the browser has the glyphs that our font lacks
        figure.savefig(stream, format="svg", dpi=120, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(stream.getvalue()).decode()}"
