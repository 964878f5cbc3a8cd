"""Reads the search grammar of Hydra's Optuna sweeper, and refuses what has no meaning in it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Transformer

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.integrations.hydra.overrides import text_of
from orchestrator.space.beliefs import beliefs_by_name
from orchestrator.space.parameters import Float, Int

Options = dict[str, list[Any]]  # by an option's JSON: its text in an override, and its value
_RANGE_KEYS = "type", "low", "high", "step", "log", "likely"
_READ_ONCE = "hydra.launcher", "hydra.sweeper", "hydra.callbacks"  # before any job is composed


def listed_in(settings: Mapping[str, Any]) -> list[str]:
    """The sweeper's `search_space` and `params`, as overrides."""
    lines = []
    readers = {"search_space": _from_search_space, "params": _from_params}
    for name, read in readers.items():
        section = settings[name] or {}
        if not isinstance(section, Mapping):
            raise UserError(f"hydra.sweeper.{name} must hold keys, but is {section!r:.100}")
        for key, given in section.items():
            dotted_key = str(key).lstrip("+~").replace("/", ".")
            if dotted_key.startswith(_READ_ONCE):
                raise UserError(f"{key} holds for the whole sweep, so it cannot be in `{name}`")
            lines.append(f"{key}={read(key, given)}")
    return lines


def beliefs_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key: those in `search_space`, and the sweeper's `likely`, which wins."""
    beliefs = {}
    for key, entry in (settings["search_space"] or {}).items():
        if "likely" in entry:
            beliefs[str(key)] = entry["likely"]
    return beliefs | _by_dotted_key(beliefs_by_name(settings["likely"]))


def _by_dotted_key(tree: Mapping[str, Any]) -> dict[str, Any]:
    """An override like `likely.model.rate=...` makes a mapping of each part of the key."""
    found: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            found |= {f"{key}.{rest}": leaf for rest, leaf in _by_dotted_key(value).items()}
        else:
            found[key] = value
    return found


def _from_params(key: str, given: Any) -> str:
    if isinstance(given, Mapping):
        inner = next(iter(given), "x")
        raise UserError(f"params.{key} holds keys. Write each in full, like {key}.{inner}")
    return given if isinstance(given, str) else text_of(given)


def _from_search_space(key: str, given: Any) -> str:
    if not isinstance(given, Mapping):
        raise UserError(f"search_space.{key} needs a `type`. Or write it under `params`")
    kind = one_of(f"type in search_space.{key}", given.get("type"), ["int", "float", "categorical"])
    if kind == "categorical":
        _check_entry(key, given, needed=["choices"], allowed=["type", "choices", "likely"])
        if not isinstance(given["choices"], list):
            raise UserError(f"search_space.{key}.choices must be a list")
        return f"choice({','.join(map(text_of, given['choices']))})"

    _check_entry(key, given, needed=["low", "high"], allowed=_RANGE_KEYS)
    ends = f"{given['low']},{given['high']}"
    sweep = f"range({ends},{given['step']})" if given.get("step") else f"interval({ends})"
    return f"tag(log,{kind}({sweep}))" if given.get("log") else f"{kind}({sweep})"


def _check_entry(
    key: str, entry: Mapping[str, Any], *, needed: Sequence[str], allowed: Sequence[str]
) -> None:
    """Checks the names in one entry of `search_space`. Null and false count as left out."""
    for name in needed:
        if entry.get(name) is None:
            raise UserError(f"search_space.{key} needs {name!r}")
    for name, value in entry.items():
        if value is not None and value is not False:
            one_of(f"key in search_space.{key}", name, allowed)


def range_of(given: Override) -> Float | Int | None:
    """The parameter of a sweep, or None if that is a choice."""
    sweep: Any = given.value()
    if given.is_delete():
        raise UserError(f"{given.input_line!r}: a deletion cannot be swept")
    is_range = given.is_range_sweep() and not sweep.shuffle
    is_interval = given.is_interval_sweep()
    log = _has_log_tag(given, is_numeric=is_range or is_interval)
    if is_interval:
        kind = Int if _are_ints(sweep.start, sweep.end) else Float
        return kind(sweep.start, sweep.end, log=log)
    if not is_range:
        return None

    # A range includes its end, as in Optuna's sweeper.
    if sweep.step <= 0:
        raise UserError(f"{given.input_line!r}: a range must rise, with a step above 0")
    if _are_ints(sweep.start, sweep.stop, sweep.step):
        return Int(sweep.start, sweep.stop, step=sweep.step, log=log)
    return Float(float(sweep.start), float(sweep.stop), step=float(sweep.step), log=log)


def _are_ints(*numbers: Any) -> bool:
    return all(isinstance(number, int) for number in numbers)


def _has_log_tag(given: Override, *, is_numeric: bool) -> bool:
    """Refuses every other tag, and this one on a choice."""
    tags: set[str] = getattr(given.value(), "tags", set())  # a glob has none
    for tag in sorted(tags):
        if tag != "log" or not is_numeric:
            raise UserError(
                f"{given.input_line!r}: the tag {tag!r} means nothing here. "
                "The only tag is log, on an interval or a range"
            )
    return "log" in tags


def options_of(given: Override) -> Options:
    """The options of a choice. A list or a mapping is known to the study by its text."""
    texts = _option_texts(given)
    if not texts:
        raise UserError(f"{given.input_line!r} has no options")
    options: Options = {}
    for text in texts:
        value = OverridesParser.create().parse_override(f"key={text}").value()
        option = json.dumps(text if isinstance(value, list | dict) else value)
        if option in options:
            other_text, other_value = options[option]
            if type(other_value) is not type(value):
                raise UserError(
                    f"{given.input_line!r}: a study cannot tell {other_text} from {text}"
                )
        options[option] = [text, value]
    return options


def _option_texts(given: Override) -> list[str]:
    sweep: Any = given.value()
    if isinstance(sweep, Glob):  # it gives bare names, of which 3.10 would be read as a number
        return list(map(text_of, given.sweep_iterator()))
    sweep.shuffle = False  # the order means nothing, but is part of the study's identity
    return list(map(str, given.sweep_iterator(Transformer.str)))
