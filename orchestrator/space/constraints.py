"""Reads constraints such as `buffers + batch * workers <= 48GB`. Nothing is evaluated."""

import ast
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise, product
from typing import Any

from orchestrator.errors import UserError, number, unknown
from orchestrator.space.units import QUANTITY, amount

MAX_CONSTRAINTS = 1_000
MAX_LENGTH = 100_000
_ONE = ""  # the key of the constant term; no parameter has this name
TIMES = "\0"  # joins the names in a product's key
_MOST_TERMS = 100_000
Terms = dict[str, Any]  # the coefficients are floats or, while they must be exact, fractions


@dataclass(frozen=True)
class Constraint:
    """Σ coefficient · value, compared with `bound`. A value may be a product of parameters.

    A parameter that has an origin counts by its distance from that.
    """

    text: str
    coefficients: Terms
    relation: str  # "<=", "<" or "=="
    bound: float
    exact: Terms | None = None  # if it has large numbers: the terms less the bound, as fractions

    @property
    def axes(self) -> set[str]:
        return {axis for key in self.coefficients for axis in key.split(TIMES)}

    def holds_exactly(self, numbers: Mapping[str, Fraction]) -> bool:
        """`numbers` has each of its axes."""
        assert self.exact is not None
        excess = Fraction(0)
        for key, coefficient in self.exact.items():
            factors = [numbers[axis] for axis in key.split(TIMES) if axis != _ONE]
            excess += coefficient * math.prod(factors)
        return {"<=": excess <= 0, "<": excess < 0, "==": excess == 0}[self.relation]


def parse(
    texts: Sequence[str],
    entries: Mapping[str, list[str]],
    measured: Collection[str] = (),
    origins: Mapping[str, float] | None = None,
) -> list[Constraint]:
    """`entries` maps each name that may be used to its scalars. The `measured` ones have units.

    `origins` has the scalars with large values. A constraint on those is read without rounding.
    """
    texts = [texts] if isinstance(texts, str) else texts
    if not isinstance(texts, list | tuple) or len(texts) > MAX_CONSTRAINTS:
        raise UserError(f"constraints must be a list of strings, {MAX_CONSTRAINTS:,} at most")
    found = []
    for text in texts:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise UserError(f"a constraint must be a string of at most {MAX_LENGTH:,} characters")
        try:
            found += _read(text, entries, measured, origins or {})
        except UserError as error:
            stranger = str(error).startswith("unknown parameter") and "Did you" not in str(error)
            advice = ". A limit on a result belongs in outcome_constraints" if stranger else ""
            raise UserError(f"constraint {text!r}: {error}{advice}") from None
        except OverflowError:
            raise UserError(f"constraint {text!r}: its numbers are too large") from None
        except (SyntaxError, ValueError):
            raise UserError(f"constraint {text!r}: write it like 'a + 2 * b <= 10'") from None
        except (RecursionError, MemoryError):
            raise UserError(f"constraint {text[:40]!r}... is too long: use sum(vector)") from None
    return found


def _read(
    text: str,
    entries: Mapping[str, list[str]],
    measured: Collection[str],
    origins: Mapping[str, float],
) -> list[Constraint]:
    rules = _Reader(entries, measured).read(text)
    if any(rule.axes & origins.keys() for rule in rules):
        return _ExactReader(entries, measured, origins).read(text)
    return rules


class _Reader:
    def __init__(self, entries: Mapping[str, list[str]], measured: Collection[str]) -> None:
        self.entries, self.measured = entries, measured
        self.aliases: dict[str, str] = {}

    def read(self, text: str) -> list[Constraint]:
        # Names may hold any characters, so each is swapped for an identifier before parsing.
        bare = [name for name in self.entries if name in text and re.search(r"[^\W\d]", name)]
        names = "|".join(map(re.escape, sorted(bare, key=len, reverse=True))) or "(?!)"
        pattern = rf"`([^`]+)`|(?<![\w.])({names})(?![\w.\[(])"
        plain = QUANTITY.sub(self._amount, re.sub(pattern, self._alias, text))
        tree = ast.parse(plain.strip(), mode="eval").body
        if not isinstance(tree, ast.Compare):
            raise UserError("it needs one of <=, >=, <, > and ==")
        sides = [self._terms(side) for side in (tree.left, *tree.comparators)]
        relations = {ast.LtE: "<=", ast.GtE: "<=", ast.Lt: "<", ast.Gt: "<", ast.Eq: "=="}
        found = []
        for operator, (left, right) in zip(tree.ops, pairwise(sides), strict=True):
            if type(operator) not in relations:
                raise UserError("only <=, >=, <, > and == can compare")
            if isinstance(operator, ast.GtE | ast.Gt):
                left, right = right, left
            difference = _add(left, right, -1)
            found.append(self._constraint(text, difference, relations[type(operator)]))
        return found

    def _constraint(self, text: str, difference: Terms, relation: str) -> Constraint:
        terms = {key: float(factor) for key, factor in difference.items()}
        if not all(map(math.isfinite, terms.values())):
            raise UserError("its numbers are too large")
        bound = -terms.pop(_ONE, 0.0)
        return Constraint(text, terms, relation, bound)

    def _amount(self, match: re.Match[str]) -> str:
        if not any(name in self.measured for name in self.aliases.values()):
            raise UserError(f"{match[0]} has a unit, but none of the parameters has")
        return repr(amount(match[0]))

    def _alias(self, match: re.Match[str]) -> str:
        alias = f"_addbo_{len(self.aliases)}"
        self.aliases[alias] = match[1] or match[2]
        return alias

    def _name(self, node: ast.expr) -> str:
        name = re.sub(r"_addbo_\d+", lambda m: self.aliases.get(m[0], m[0]), ast.unparse(node))
        if name not in self.entries:
            raise unknown("parameter", name, self.entries)
        return name

    def _constant(self, value: Any) -> Terms:
        return {_ONE: number("a constant", value)}

    def _sum(self, axes: list[str]) -> Terms:
        return dict.fromkeys(axes, 1.0)

    def _terms(self, node: ast.expr) -> Terms:
        total: Terms = {}
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            _add(total, self._terms(node.right), 1 if isinstance(node.op, ast.Add) else -1, total)
            node = node.left
        return _add(total, self._factor(node), 1)

    def _factor(self, node: ast.expr) -> Terms:
        match node:
            case ast.Constant(value):
                return self._constant(value)
            case ast.Name() | ast.Subscript() | ast.Attribute():
                if self.entries[name := self._name(node)] != [name]:
                    raise UserError(f"{name!r} is a vector: use sum({name}) or {name}[0]")
                return self._sum([name])
            case ast.Call(ast.Name("sum"), [vector], []):
                return self._sum(self.entries[self._name(vector)])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return _add({}, self._terms(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
                a, b = self._terms(left), self._terms(right)
                if isinstance(operator, ast.Div):
                    if set(b) == {_ONE} and b[_ONE]:
                        return _add({}, a, 1 / b[_ONE])
                elif len(a) * len(b) <= _MOST_TERMS:
                    total: Terms = {}
                    for (one, x), (other, y) in product(a.items(), b.items()):
                        _add(total, {TIMES.join(filter(None, (one, other))): x * y}, 1, total)
                    return total
        raise UserError("only sums and products of numbers and parameters are allowed")


class _ExactReader(_Reader):
    """Works in fractions, so that large origins cancel exactly against large constants."""

    def __init__(
        self,
        entries: Mapping[str, list[str]],
        measured: Collection[str],
        origins: Mapping[str, float],
    ) -> None:
        super().__init__(entries, measured)
        self.origins = origins

    def _constraint(self, text: str, difference: Terms, relation: str) -> Constraint:
        return replace(super()._constraint(text, difference, relation), exact=difference)

    def _constant(self, value: Any) -> Terms:
        is_whole = value % 1 == 0
        return {_ONE: Fraction(value if is_whole else str(value))}  # so 0.1 is a tenth

    def _sum(self, axes: list[str]) -> Terms:
        origin = sum(Fraction(self.origins.get(axis, 0)) for axis in axes)
        terms = dict.fromkeys(axes, Fraction(1))
        return terms | {_ONE: origin} if origin else terms


def _add(a: Terms, b: Terms, factor: float, into: Terms | None = None) -> Terms:
    """a + factor · b."""
    into = dict(a) if into is None else into
    for name, coefficient in b.items():
        into[name] = into.get(name, 0) + factor * coefficient
    return into
