"""Numbers as programs print them: -0.3, 1,234.5, 0,84, 1.5e-05, 1:02.50, 1m2.500s, 12.5k, 850us."""

import math
import re
from decimal import Decimal
from itertools import pairwise

from orchestrator.problem.measures import CLOCK, MULTIPLES, SECONDS, Measured, is_unit

SIGN = "[-+−–]"
EXPONENT = rf"(?:[eE]{SIGN}?\d+|[dD]{SIGN}\d+|\ ?[x×*]\ ?10(?:\^|\*\*){SIGN}?\d+)"
NOT_FINITE = r"(?:(?<![\w.])(?i:nan|inf|infinity)(?![^\W_])|∞|1\.\#[A-Z]+)"
NO_VALUE = r"(?<![\w.])(?i:none|null|nil|n/?a|undefined|overflow|diverged)\b"

_DECIMAL = r"\d+(?:[.,]\d+)?"
_TIME_UNIT = "|".join(sorted(SECONDS, key=len, reverse=True))
_LONG_UNIT = "|".join(unit for unit in _TIME_UNIT.split("|") if SECONDS[unit] >= 1)
_PART = re.compile(rf"({_DECIMAL}) ?({_TIME_UNIT})")
_GROUPING = "_'’\u00a0\u2009\u202f"
_DIGITS = rf"(?:\d+|\.\d+)(?:[.,]\d+|[{_GROUPING}]\d{{3}}(?!\d))*(?:\.(?=[eE]{SIGN}?\d))?"
NUMERAL = re.compile(
    rf"""(?P<sign>{SIGN})?(?:
        (?P<missing>{NOT_FINITE}|{NO_VALUE})
        | (?P<hexadecimal>0[xX][\da-fA-F]+)
        | (?P<clock>(?:\d+-(?=\d\d:\d\d:))?\d+(?::[0-5]\d(?!\d)){{1,2}}(?:[.,]\d+)?)
        | (?P<parts>(?:\d+\ ?(?:{_LONG_UNIT})[\ :]?)+{_DECIMAL}\ ?(?:{_TIME_UNIT})(?![^\W_]))
        | (?P<digits>{_DIGITS})(?P<exponent>{EXPONENT})?
    )""",
    re.VERBOSE,
)
_UNIT = re.compile(r"(?P<gap>[ \t]*)(?P<word>%|(?:/?[^\W\d_]+)+)(?P<label>[ \t]*(?:[=:]|-?\d))?")


class Unreadable(Exception):
    """Says why a text is no result, in words that follow the metric's name."""


def measured(numeral: re.Match[str], *, expand: bool = True) -> Measured:
    """The number, with the unit that follows it. With `expand`, 12.5k is 12500 and has none."""
    unit = unit_after(numeral)
    if numeral["missing"]:
        raise Unreadable("is not a finite number")
    if numeral["hexadecimal"]:
        amount = Decimal(int(numeral["hexadecimal"], 16))
    elif numeral["clock"]:
        amount = _clock(numeral["clock"])
        unit = CLOCK
    elif numeral["parts"]:
        amount = _parts(numeral["parts"])
        unit = "s"
    else:
        amount = _decimal(numeral["digits"])
        if re.match(r"[^\W\d_]\d", numeral.string[numeral.end() :]) and unit in SECONDS:
            raise Unreadable("is a time whose last part has no unit")
    multiple = unit.partition("/")[0]
    if expand and multiple in MULTIPLES:
        amount *= MULTIPLES[multiple]
        unit = unit.removeprefix(multiple)
    value = float(f"{amount:f}e{_power(numeral['exponent'])}")
    if not math.isfinite(value):
        raise Unreadable("is not a finite number")
    return Measured(value if numeral["sign"] in (None, "+") else -value, unit)


def unit_after(numeral: re.Match[str]) -> str:
    """Any letters that touch the number, or else a known unit that labels no other number."""
    found = _UNIT.match(numeral.string, numeral.end())
    if not found:
        return ""
    word = found["word"]
    if not found["gap"] or word == "%":
        return word
    could_label = word in MULTIPLES or word in ("min", "m", "d", "h", "b", "it")
    is_label = found["label"] and (could_label or found["label"] == "=")
    return word if is_unit(word) and not is_label else ""


def is_list(digits: str) -> bool:
    """Whether commas separate several numbers, as in 0.5,123, and not the parts of one."""
    one = r"\d+,\d+|[1-9]\d{0,2}(,\d\d\d?)*,\d{3}(\.\d+)?|[1-9]\d{0,2}(\.\d{3})+,\d+"
    return "," in digits and not re.fullmatch(one, re.sub(f"[{_GROUPING}]", "", digits))


def _decimal(digits: str) -> Decimal:
    text = re.sub(f"[{_GROUPING}]", "", digits)
    if re.fullmatch(r"\d*\.?\d*", text):
        return Decimal(text)
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3}|\.\d{3},\d+)", digits):
        raise Unreadable(f"could be read in two ways: print {digits} without a comma")
    if re.fullmatch(r"\d+,\d+|[1-9]\d{0,2}(\.\d{3}){2,}(,\d+)?", text):
        return Decimal(text.replace(".", "").replace(",", "."))
    if re.fullmatch(r"[1-9]\d{0,2}(,\d\d\d?)*,\d{3}(\.\d+)?", text):
        return Decimal(text.replace(",", ""))
    raise Unreadable("is not one number")


def _power(exponent: str | None) -> str:
    found = re.search(rf"({SIGN}?)(\d+)$", exponent or "0")
    assert found
    return found[2] if found[1] in ("", "+") else f"-{found[2]}"


def _clock(text: str) -> Decimal:
    """The seconds in [[days-]hours:]minutes:seconds."""
    parts = reversed(re.split("[-:]", text.replace(",", ".")))
    sizes = 1, 60, 3600, 86400
    return Decimal(sum(Decimal(part) * size for part, size in zip(parts, sizes, strict=False)))


def _parts(text: str) -> Decimal:
    """The seconds in a time like 1m2.500s."""
    parts = [(count, SECONDS[unit]) for count, unit in _PART.findall(text)]
    if any(earlier <= later for (_, earlier), (_, later) in pairwise(parts)):
        raise Unreadable("could be one time or several")
    total = Decimal(0)
    for count, size in parts:
        total += Decimal(count.replace(",", ".")) * size.numerator / size.denominator
    return total
