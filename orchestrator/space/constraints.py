"""Reads constraints such as `buffers + batch * workers <= 48GB`.

Python's parser builds the tree, and the tree is multiplied out into a sum of terms. Nothing is
evaluated.
"""

import ast
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from itertools import pairwise, product
from typing import Any

from orchestrator.errors import UserError
from orchestrator.inputs.names import nearest_name, unknown
from orchestrator.inputs.values import number
from orchestrator.space.units import QUANTITY, amount

MAX_CONSTRAINTS = 1_000
MAX_LENGTH = 100_000
_MAX_TERMS = 100_000
_ONLY_POLYNOMIALS = "only sums and products of numbers and parameters are allowed"

# A sum, as the coefficient of each product of axes: `2 * a * b + 3` is {("a", "b"): 2, (): 3}.
# The coefficients are floats or, while they must be exact, fractions.
Terms = dict[tuple[str, ...], Any]
_CONSTANT: tuple[str, ...] = ()


class Relation(StrEnum):
    AT_MOST = "<="
    BELOW = "<"
    EQUAL = "=="


# The two sides of >= and > are swapped.
_RELATIONS = {
    ast.LtE: Relation.AT_MOST,
    ast.GtE: Relation.AT_MOST,
    ast.Lt: Relation.BELOW,
    ast.Gt: Relation.BELOW,
    ast.Eq: Relation.EQUAL,
}


@dataclass(frozen=True)
class Constraint:
    """A sum of terms, compared with `bound`.

    A parameter that has an origin counts by its distance from that: see `magnitudes`.
    """

    text: str
    coefficients: Terms  # without a constant term
    relation: Relation
    bound: float
    exact: Terms | None = None  # if it has large numbers: the terms less the bound, as fractions

    @property
    def axes(self) -> set[str]:
        return {axis for factors in self.coefficients for axis in factors}

    @property
    def has_products(self) -> bool:
        return any(len(factors) > 1 for factors in self.coefficients)

    def holds_exactly(self, numbers: Mapping[str, Fraction]) -> bool:
        """Decides it without rounding. `numbers` must have each of its axes."""
        assert self.exact is not None
        excess = Fraction(0)
        for factors, coefficient in self.exact.items():
            excess += coefficient * math.prod(numbers[axis] for axis in factors)
        if self.relation is Relation.EQUAL:
            return excess == 0
        return excess < 0 if self.relation is Relation.BELOW else excess <= 0


@dataclass(frozen=True)
class Names:
    """The names that a constraint may use."""

    entries: Mapping[str, list[str]]  # the axes that each name stands for
    with_units: Collection[str] = ()
    origins: Mapping[str, float] = field(default_factory=dict)  # of the axes with large values


def parse(texts: Sequence[str], names: Names) -> list[Constraint]:
    """One constraint for each comparison: `1 <= a <= 2` gives two."""
    if isinstance(texts, str):
        texts = [texts]
    if not isinstance(texts, list | tuple) or len(texts) > MAX_CONSTRAINTS:
        raise UserError(f"constraints must be a list of strings, {MAX_CONSTRAINTS:,} at most")
    found = []
    for text in texts:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise UserError(f"a constraint must be a string of at most {MAX_LENGTH:,} characters")
        found += _read(text, names)
    return found


def _read(text: str, names: Names) -> list[Constraint]:
    try:
        rules = _Reader(names).read(text)
        if any(rule.axes & names.origins.keys() for rule in rules):
            return _ExactReader(names).read(text)
        return rules
    except UserError as error:
        raise UserError(f"constraint {text!r}: {error}") from None
    except OverflowError:
        raise UserError(f"constraint {text!r}: its numbers are too large") from None
    except (SyntaxError, ValueError):
        raise UserError(f"constraint {text!r}: write it like 'a + 2 * b <= 10'") from None
    except (RecursionError, MemoryError):
        raise UserError(f"constraint {text[:40]!r}... is too long: use sum(vector)") from None


class _Reader:
    """Reads one text, with floats as coefficients."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.aliases: dict[str, str] = {}  # the name that each made-up identifier stands for

    def read(self, text: str) -> list[Constraint]:
        tree = ast.parse(self._as_python(text), mode="eval").body
        if not isinstance(tree, ast.Compare):
            raise UserError("it needs one of <=, >=, <, > and ==")
        sides = [self._terms(side) for side in (tree.left, *tree.comparators)]
        found = []
        for operator, (left, right) in zip(tree.ops, pairwise(sides), strict=True):
            if type(operator) not in _RELATIONS:
                raise UserError("only <=, >=, <, > and == can compare")
            if isinstance(operator, ast.GtE | ast.Gt):
                left, right = right, left
            difference = dict(left)
            _add_to(difference, right, times=-1)
            found.append(self._constraint(text, difference, _RELATIONS[type(operator)]))
        return found

    def _as_python(self, text: str) -> str:
        """Swaps names, which may hold any characters, for identifiers, and 48GB for a number."""
        # A name without a letter, such as `1`, counts only between backticks.
        bare = [name for name in self.names.entries if name in text and _has_letter(name)]
        bare.sort(key=len, reverse=True)
        any_bare = "|".join(map(re.escape, bare)) or "(?!)"
        quoted_or_bare = rf"`([^`]+)`|(?<![\w.])({any_bare})(?![\w.\[(])"
        text = re.sub(quoted_or_bare, self._alias, text)
        return QUANTITY.sub(self._amount, text).strip()

    def _alias(self, match: re.Match[str]) -> str:
        alias = f"_addbo_{len(self.aliases)}"
        self.aliases[alias] = match[1] or match[2]
        return alias

    def _amount(self, match: re.Match[str]) -> str:
        if not any(name in self.names.with_units for name in self.aliases.values()):
            raise UserError(f"{match[0]} has a unit, but none of the parameters has")
        return repr(amount(match[0]))

    def _name(self, node: ast.expr) -> str:
        """The name as the user wrote it, which must be a known one."""
        aliased = ast.unparse(node)
        name = re.sub(r"_addbo_\d+", lambda alias: self.aliases.get(alias[0], alias[0]), aliased)
        if name in self.names.entries:
            return name
        error = unknown("parameter", name, self.names.entries)
        if nearest_name(name, self.names.entries) is None:  # no slip of the pen, so maybe a metric
            raise UserError(f"{error}. A limit on a result belongs in outcome_constraints")
        raise error

    def _terms(self, node: ast.expr) -> Terms:
        """Multiplies an expression out. It loops over a sum, so that a long one needs no stack."""
        total: Terms = {}
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            sign = 1 if isinstance(node.op, ast.Add) else -1
            _add_to(total, self._terms(node.right), times=sign)
            node = node.left
        _add_to(total, self._summand(node))
        return total

    def _summand(self, node: ast.expr) -> Terms:
        match node:
            case ast.Constant(value):
                return self._constant(value)
            case ast.Name() | ast.Subscript() | ast.Attribute():
                return self._scalar(self._name(node))
            case ast.Call(ast.Name("sum"), [vector], []):
                return self._sum(self.names.entries[self._name(vector)])
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._terms(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _scaled(self._terms(operand), -1)
            case ast.BinOp(left, ast.Mult(), right):
                return _product(self._terms(left), self._terms(right))
            case ast.BinOp(left, ast.Div(), right):
                return _quotient(self._terms(left), self._terms(right))
        raise UserError(_ONLY_POLYNOMIALS)

    def _scalar(self, name: str) -> Terms:
        if self.names.entries[name] != [name]:
            raise UserError(f"{name!r} is a vector: use sum({name}) or {name}[0]")
        return self._sum([name])

    def _constant(self, value: Any) -> Terms:
        return {_CONSTANT: number("a constant", value)}

    def _sum(self, axes: list[str]) -> Terms:
        return {(axis,): 1.0 for axis in axes}

    def _constraint(self, text: str, difference: Terms, relation: Relation) -> Constraint:
        terms = {factors: float(coefficient) for factors, coefficient in difference.items()}
        if not all(map(math.isfinite, terms.values())):
            raise UserError("its numbers are too large")
        bound = -terms.pop(_CONSTANT, 0.0)
        return Constraint(text, terms, relation, bound)


class _ExactReader(_Reader):
    """Works in fractions, so that large origins cancel exactly against large constants."""

    def _constant(self, value: Any) -> Terms:
        is_whole = value % 1 == 0
        return {_CONSTANT: Fraction(value if is_whole else str(value))}  # so 0.1 is a tenth

    def _sum(self, axes: list[str]) -> Terms:
        terms: Terms = {(axis,): Fraction(1) for axis in axes}
        if origin := sum(Fraction(self.names.origins.get(axis, 0)) for axis in axes):
            terms[_CONSTANT] = origin
        return terms

    def _constraint(self, text: str, difference: Terms, relation: Relation) -> Constraint:
        rounded = super()._constraint(text, difference, relation)
        return replace(rounded, exact=difference)


def _has_letter(name: str) -> bool:
    return re.search(r"[^\W\d]", name) is not None


def _add_to(total: Terms, terms: Terms, *, times: float = 1) -> None:
    for factors, coefficient in terms.items():
        total[factors] = total.get(factors, 0) + times * coefficient


def _scaled(terms: Terms, times: float) -> Terms:
    return {factors: times * coefficient for factors, coefficient in terms.items()}


def _product(left: Terms, right: Terms) -> Terms:
    if len(left) * len(right) > _MAX_TERMS:
        raise UserError(_ONLY_POLYNOMIALS)
    total: Terms = {}
    for first, second in product(left, right):
        _add_to(total, {first + second: left[first] * right[second]})
    return total


def _quotient(dividend: Terms, divisor: Terms) -> Terms:
    if set(divisor) != {_CONSTANT} or divisor[_CONSTANT] == 0:
        raise UserError(_ONLY_POLYNOMIALS)
    return _scaled(dividend, 1 / divisor[_CONSTANT])
