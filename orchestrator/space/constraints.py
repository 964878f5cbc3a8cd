"""Reads linear constraints such as `buffers + 100 * batch <= 48000`. Nothing is evaluated."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.errors import UserError, number, unknown

MAX_CONSTRAINTS = 1_000
MAX_LENGTH = 100_000
_ONE = ""  # the key of the constant term; no parameter has this name
Terms = dict[str, float]


@dataclass(frozen=True)
class Constraint:
    """Σ coefficient · value, compared with `bound`."""

    text: str
    coefficients: Terms
    relation: str  # "<=", "<" or "=="
    bound: float


def parse(texts: Sequence[str], entries: Mapping[str, list[str]]) -> list[Constraint]:
    """`entries` maps each name that may be used to the scalars that it stands for."""
    if not isinstance(texts, list | tuple) or len(texts) > MAX_CONSTRAINTS:
        raise UserError(f"constraints must be a list of at most {MAX_CONSTRAINTS:,} strings")
    found = []
    for text in texts:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise UserError(f"a constraint must be a string of at most {MAX_LENGTH:,} characters")
        try:
            found += _Reader(entries).read(text)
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
    def __init__(self, entries: Mapping[str, list[str]]) -> None:
        self.entries = entries
        self.aliases: dict[str, str] = {}

    def read(self, text: str) -> list[Constraint]:
        # Names may hold any characters, so each is swapped for an identifier before parsing.
        bare = [name for name in self.entries if name in text and re.search(r"[^\W\d]", name)]
        names = "|".join(map(re.escape, sorted(bare, key=len, reverse=True))) or "(?!)"
        pattern = rf"`([^`]+)`|(?<![\w.])({names})(?![\w.\[(])"
        tree = ast.parse(re.sub(pattern, self._alias, text).strip(), mode="eval").body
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
                elif set(a) == {_ONE} or set(b) == {_ONE}:
                    return _add({}, b, a[_ONE]) if set(a) == {_ONE} else _add({}, a, b[_ONE])
        raise UserError("it is not linear: only sums of numbers times parameters are allowed")


def _add(a: Terms, b: Terms, factor: float, into: Terms | None = None) -> Terms:
    """a + factor · b."""
    into = dict(a) if into is None else into
    for name, coefficient in b.items():
        into[name] = into.get(name, 0.0) + factor * coefficient
    return into
