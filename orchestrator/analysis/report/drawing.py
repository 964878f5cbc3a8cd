"""What all figures share."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib
import matplotlib.ticker
from matplotlib.figure import Figure

BLUE, ORANGE, RED, GREY = "#2166ac", "#e08214", "#b2182b", "#999999"
_narrow = ContextVar("narrow", default=False)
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


@contextmanager
def narrow() -> Iterator[None]:
    """Figures made in this block suit a phone."""
    token = _narrow.set(True)
    try:
        yield
    finally:
        _narrow.reset(token)


def is_narrow() -> bool:
    return _narrow.get()


def canvas(rows: int = 1, columns: int = 1, height: float = 3) -> tuple[Figure, Any]:
    """A figure of the page's width, and its axes as a flat array. A phone gets one column."""
    if is_narrow():
        rows, columns, height = rows * columns, 1, min(height, 0.8 * height + 0.4) * columns
    figure = _Shown((3.7 if is_narrow() else 9, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def label(name: object, most: int = 28) -> str:
    most = min(most, 44 if most > 50 else 18) if is_narrow() else most
    text = "".join(c if c.isprintable() else " " for c in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def plain_log(axis: Any) -> None:
    """Labels a log scale without Matplotlib's mathematics, which the style turns off."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(matplotlib.ticker.NullFormatter())


def drawn(draw: Callable[[], Figure]) -> list[Figure]:
    """For a wide screen, and for a narrow one."""
    with styled():
        wide = draw()
        with narrow():
            return [wide, draw()]


def as_image(figure: Figure) -> str:
    """For an `img` tag, in which nothing can run."""
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the browser has the glyphs that our font lacks
        figure.savefig(stream, format="svg", dpi=120, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(stream.getvalue()).decode()}"
