"""Options as JSON. A tuple, a list or a dict is held in a box, which keeps its type.

For example, the option (64, 64) is held as {"__tuple__": [64, 64]}. A bare list is a vector.
"""

import json
import math
import re
from typing import Any

import numpy as np

from orchestrator.errors import UserError

_BOXES: dict[str, Any] = {"__tuple__": tuple, "__list__": list, "__dict__": dict}
_SCALARS = str, int, float, bool, type(None)
_NUMPY_SCALARS = "biufU"  # the kinds of dtype for booleans, integers, floats and text
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|Infinity|NaN')
_STRICT_CONSTANTS = {"Infinity": "1e999", "NaN": "null"}


def _label_of(value: Any) -> str | None:
    """The key that marks the value as a box, if it is one."""
    if isinstance(value, dict):
        for label in _BOXES:
            if label in value:
                return label
    return None


def boxed(value: Any) -> Any:
    """The option as it is stored. Refuses one that could not come back as it was given."""
    if isinstance(value, np.generic) and value.dtype.kind in _NUMPY_SCALARS:
        value = value.item()
    if _label_of(value):
        return value
    if type(value) in _BOXES.values():
        entries = value.items() if isinstance(value, dict) else value
        return {f"__{type(value).__name__}__": list(map(boxed, entries))}
    is_nan = isinstance(value, float) and math.isnan(value)
    if is_nan or type(value) not in _SCALARS:
        raise UserError(
            f"the option {value!r:.80} cannot be stored. Use a string, a number other than NaN, a "
            "boolean, None, or a tuple, list or dict of those; look up anything else by its name"
        )
    return value


def unboxed(value: Any) -> Any:
    """The inverse of `boxed`. In a list, each entry is unboxed."""
    if label := _label_of(value):
        container = _BOXES[label]
        return container(map(unboxed, value[label]))
    if isinstance(value, list):
        return list(map(unboxed, value))
    return value


def strict_json(value: Any, *, indent: int | None = None) -> str:
    """JSON for other programs. It has no word for infinity, so that is the number 1e999."""
    text = json.dumps(value, indent=indent)
    # Strings are matched too, so that the word NaN inside one stays as it is.
    return _STRING_OR_CONSTANT.sub(lambda found: _STRICT_CONSTANTS.get(found[0], found[0]), text)
