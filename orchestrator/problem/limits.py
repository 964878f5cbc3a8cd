"""Reads outcome constraints, such as `p99 <= 20` or `p99 <= 1.1 * default`."""

import math
import re
from dataclasses import dataclass
from typing import Any

from orchestrator.errors import UserError
from orchestrator.space import constraints

MAX_LIMITS = 20  # each metric has a model
_MOST_CHARACTERS = 1_000
# A name between backticks, or one that begins with a letter and may have several words.
_METRIC = re.compile(r"`([^`]+)`|([^\W\d][\w./:@%\[\]()-]*(?: [^\W\d]\w*)*)")
_ONLY_DEFAULT = constraints.Names({"default": ["default"]})
_ADVICE = (
    "compare one metric with a number or with its `default`, as in 'p99 <= 20' or "
    "'p99 <= 1.1 * default'. Backticks quote an odd name"
)


@dataclass(frozen=True)
class Limit:
    """A bound of factor · default + offset on a metric. `default` is the defaults' result."""

    metric: str
    upper: bool  # the metric must stay below the bound, and otherwise above it
    strict: bool  # the bound itself breaks the limit
    factor: float
    offset: float

    def bound(self, default: float) -> float:
        """The last value that meets the limit. It is NaN if it needs a default that is NaN."""
        bound = self.offset
        if self.factor:
            bound = float(f"{self.factor * default + self.offset:.15g}")  # so 1.15 * 100 is 115
        if not self.strict:
            return bound
        return math.nextafter(bound, -math.inf if self.upper else math.inf)

    def is_broken_by(self, value: float, *, default: float) -> bool:
        bound = self.bound(default)
        return value > bound if self.upper else value < bound

    def describe(self, default: float) -> str:
        """The limit with its bound as a number or, while that is not known, as a formula."""
        relation = "<" if self.upper else ">"
        if not self.strict:
            relation += "="
        bound = self.bound(default)
        if not math.isnan(bound):
            return f"{self.metric} {relation} {bound:.6g}"
        formula = f"{self.factor:g} * default"
        if self.offset:
            formula += f" {self.offset:+g}"
        return f"{self.metric} {relation} {formula}"


def parse(texts: Any) -> tuple[Limit, ...]:
    """One limit for each comparison: `1 <= x <= 2` gives two."""
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise UserError(
            f'outcome_constraints must be a list like ["p99 <= 20"], not {texts!r:.100}'
        )
    if len(texts) > MAX_LIMITS or any(len(text) > _MOST_CHARACTERS for text in texts):
        raise UserError(
            f"the limit is {MAX_LIMITS} outcome constraints of {_MOST_CHARACTERS:,} characters"
        )
    return tuple(limit for text in texts for limit in _read(text))


def _read(text: str) -> list[Limit]:
    parts = [part.strip() for part in re.split(r"([<>]=?)", text)]
    sides = parts[::2]
    relations = parts[1::2]
    if not relations:
        raise UserError(f"outcome constraint {text!r} needs <= or >=: {_ADVICE}")
    limits = []
    for index, relation in enumerate(relations):
        limit = _comparison(sides[index], relation, sides[index + 1])
        if limit is None:
            raise UserError(f"outcome constraint {text!r}: {_ADVICE}")
        limits.append(limit)
    return limits


def _comparison(left: str, relation: str, right: str) -> Limit | None:
    """None unless one side is a metric and the other is a bound."""
    upper = relation.startswith("<")
    if _as_bound(left):
        left, right = right, left
        upper = not upper
    name = _METRIC.fullmatch(left)
    bound = _as_bound(right)
    if _as_bound(left) or name is None or bound is None:
        return None
    return Limit(
        metric=name[1] or name[2],
        upper=upper,
        strict="=" not in relation,
        factor=bound.factor,
        offset=bound.offset,
    )


@dataclass(frozen=True)
class _Bound:
    factor: float  # on `default`
    offset: float


def _as_bound(side: str) -> _Bound | None:
    """None unless the side is linear in `default`, as `20` and `1.1 * default + 2` are."""
    try:
        (rule,) = constraints.parse([f"{side} <= 0"], _ONLY_DEFAULT)
    except ValueError:
        return None
    if rule.has_products:
        return None
    factor = rule.coefficients.get(("default",), 0.0)
    return _Bound(factor, offset=0.0 - rule.bound)  # a bare minus would make 0 print as -0
