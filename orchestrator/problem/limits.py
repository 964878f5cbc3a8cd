"""Reads outcome constraints, such as `p99 <= 20` or `p99 <= 1.1 * default`."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from orchestrator.errors import UserError
from orchestrator.space import constraints

MAX_LIMITS = 20  # each metric has a model
_MOST_CHARACTERS = 1_000
_METRIC = re.compile(r"`([^`]+)`|([^\W\d][\w./:@%\[\]()-]*(?: [^\W\d]\w*)*)")
_ADVICE = (
    "compare one metric with a number or with its `default`, as in 'p99 <= 20' or "
    "'p99 <= 1.1 * default'. Backticks quote an odd name"
)


@dataclass(frozen=True)
class Limit:
    """The metric may not be above, or else below, factor · default + offset."""

    metric: str
    upper: bool
    strict: bool
    factor: float
    offset: float

    def bound(self, default: float) -> float:
        """The last value that meets it."""
        relative = float(f"{self.factor * default + self.offset:.15g}")  # 1.15 * 100 is 115
        bound = relative if self.factor else self.offset
        inward = -math.inf if self.upper else math.inf
        return math.nextafter(bound, inward) if self.strict else bound

    def describe(self, default: float) -> str:
        relation = ("<" if self.upper else ">") + ("" if self.strict else "=")
        formula = f"{self.factor:g} * default" + (f" {self.offset:+g}" if self.offset else "")
        bound = self.bound(default)
        return f"{self.metric} {relation} " + (formula if math.isnan(bound) else f"{bound:.6g}")


def parse(texts: Any) -> tuple[Limit, ...]:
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
    """The sides of a chain like `1 <= x <= 2` are taken in pairs."""
    parts, limits = [part.strip() for part in re.split(r"([<>]=?)", text)], []
    for left, relation, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        upper = relation[0] == "<"
        if _linear(left):
            left, right, upper = right, left, not upper
        if _linear(left) or not (name := _METRIC.fullmatch(left)) or not (bound := _linear(right)):
            raise UserError(f"outcome constraint {text!r}: {_ADVICE}")
        limits.append(Limit(name[1] or name[2], upper, "=" not in relation, *bound))
    if not limits:
        raise UserError(f"outcome constraint {text!r} needs <= or >=: {_ADVICE}")
    return limits


def _linear(side: str) -> tuple[float, float] | None:
    """Its factor on `default`, and its constant."""
    with suppress(ValueError):
        (rule,) = constraints.parse([f"{side} <= 0"], constraints.Names({"default": ["default"]}))
        if not rule.has_products:
            return rule.coefficients.get(("default",), 0.0), 0.0 - rule.bound
    return None
