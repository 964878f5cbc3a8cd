"""Options as JSON. A tuple, a list or a dict is held in a box, which keeps its type."""

import json
import math
import re
from typing import Any

import numpy as np

from orchestrator.errors import UserError

_BOXES: dict[str, Any] = {"__tuple__": tuple, "__list__": list, "__dict__": dict}
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|Infinity|NaN')
_STRICT = {"Infinity": "1e999", "NaN": "null"}


def _box_of(value: Any) -> str | None:
    return next(iter(_BOXES.keys() & value), None) if isinstance(value, dict) else None


def boxed(value: Any) -> Any:
    """Refuses what could not come back as it was given."""
    value = value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufU" else value
    if _box_of(value):
        return value
    if type(value) in _BOXES.values():
        entries = value.items() if isinstance(value, dict) else value
        return {f"__{type(value).__name__}__": list(map(boxed, entries))}
    is_nan = isinstance(value, float) and math.isnan(value)
    if is_nan or type(value) not in (str, int, float, bool, type(None)):
        raise UserError(
            f"the option {value!r:.80} cannot be stored. Use a string, a number other than NaN, a "
            "boolean, None, or a tuple, list or dict of those; look up anything else by its name"
        )
    return value


def unboxed(value: Any) -> Any:
    """Also of the entries of a list."""
    if box := _box_of(value):
        return _BOXES[box](map(unboxed, value[box]))
    return list(map(unboxed, value)) if isinstance(value, list) else value


def strict_json(value: Any, *, indent: int | None = None) -> str:
    """JSON for other programs. It has no word for infinity, so that is the number 1e999."""
    text = json.dumps(value, indent=indent)
    return _STRING_OR_CONSTANT.sub(lambda found: _STRICT.get(found[0], found[0]), text)
