"""Reads constraints such as `buffers + batch * workers <= 48GB`. Nothing is evaluated."""

import ast
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from orchestrator.errors import UserError, number, unknown
from orchestrator.space.units import QUANTITY, amount

MAX_CONSTRAINTS = 1_000
MAX_LENGTH = 100_000
_ONE = ""  # the key of the constant term; no parameter has this name
TIMES = "\0"  # joins the names in a product's key
_MOST_TERMS = 100_000
Terms = dict[str, float]


@dataclass(frozen=True)
class Constraint:
    """Σ coefficient · value, compared with `bound`. A value may be a product of parameters."""

    text: str
    coefficients: Terms
    relation: str  # "<=", "<" or "=="
    bound: float

    @property
    def axes(self) -> set[str]:
        return {axis for key in self.coefficients for axis in key.split(TIMES)}


def parse(
    texts: Sequence[str], entries: Mapping[str, list[str]], measured: Collection[str] = ()
) -> list[Constraint]:
    """`entries` maps each name that may be used to its scalars. The `measured` ones have units."""
    texts = [texts] if isinstance(texts, str) else texts
    if not isinstance(texts, list | tuple) or len(texts) > MAX_CONSTRAINTS:
        raise UserError(f"constraints must be a list of strings, {MAX_CONSTRAINTS:,} at most")
    found = []
    for text in texts:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise UserError(f"a constraint must be a string of at most {MAX_LENGTH:,} characters")
        try:
            found += _Reader(entries, measured).read(text)
        except UserError as error:
            stranger = str(error).startswith("unknown parameter") and "Did you" not in str(error)
            advice = ". A limit on a result belongs in outcome_constraints" if stranger else ""
            raise UserError(f"constraint {text!r}: {error}{advice}") from None
        except (SyntaxError, ValueError):
            raise UserError(f"constraint {text!r}: write it like 'a + 2 * b <= 10'") from None
        except (RecursionError, MemoryError):
            raise UserError(f"constraint {text[:40]!r}... is too long: use sum(vector)") from None
    return found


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
            terms = _add(left, right, -1)
            if not all(map(math.isfinite, terms.values())):
                raise UserError("its numbers are too large")
            bound = -terms.pop(_ONE, 0.0)
            found.append(Constraint(text, terms, relations[type(operator)], bound))
        return found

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

    def _terms(self, node: ast.expr) -> Terms:
        total: Terms = {}
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            _add(total, self._terms(node.right), 1 if isinstance(node.op, ast.Add) else -1, total)
            node = node.left
        return _add(total, self._factor(node), 1)

    def _factor(self, node: ast.expr) -> Terms:
        match node:
            case ast.Constant(value):
                return {_ONE: number("a constant", value)}
            case ast.Name() | ast.Subscript() | ast.Attribute():
                if self.entries[name := self._name(node)] != [name]:
                    raise UserError(f"{name!r} is a vector: use sum({name}) or {name}[0]")
                return {name: 1.0}
            case ast.Call(ast.Name("sum"), [vector], []):
                return dict.fromkeys(self.entries[self._name(vector)], 1.0)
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


def _add(a: Terms, b: Terms, factor: float, into: Terms | None = None) -> Terms:
    """a + factor · b."""
    into = dict(a) if into is None else into
    for name, coefficient in b.items():
        into[name] = into.get(name, 0.0) + factor * coefficient
    return into
