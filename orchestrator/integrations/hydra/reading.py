"""Reads a study.yaml as its author meant it, where YAML 1.1 would change what was typed."""

import logging
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from orchestrator.errors import UserError
from orchestrator.space.parameters import MAX_OPTIONS, MAX_PARAMETERS, as_text, same

MAX_FILE = 2**21  # bytes
MAX_VALUES, MAX_DEPTH = 200_000, 50  # with each anchor counted wherever it is used
_TEXT = "command", "setup", "teardown", "env", "files", "read", "switches"  # keys of `task`
_NAMES = "out", "warm_start", "task.metric", "task.root", "mlflow.experiment"  # text too
_FLOAT = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?")
_NO_NUMBER = re.compile(r"[-+]?(0[\d_]+|\d+(:\d+)+(\.\d*)?)")  # as an option: like 010 and 16:9
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Plain(str):
    """A scalar without quotes, whose meaning depends on where it stands."""

    value: Any  # as a setting


def _check_size(text: bytes) -> None:
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_VALUES  # if it holds itself
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_DEPTH} deep, with anchors written out"
            raise UserError(f"it is past the limit of {limits}")


def _check_commas(node: yaml.SequenceNode) -> None:
    """In `[1,000, 10,500]`, a comma without a space is probably within a number."""
    gaps = [(a, b, b.start_mark.index - a.end_mark.index) for a, b in pairwise(node.value)]
    for a, b, gap in gaps:
        joined = f"{a.value},{b.value}" if gap == 1 and a.id == b.id == "scalar" else ""
        if re.fullmatch(r"-?\d{1,3},\d{3}", joined) and (
            b.value[0] == "0" or max(g for *_, g in gaps) > 1
        ):
            raise UserError(
                f"line {a.start_mark.line + 1}: write {joined} without its comma or, if it is two "
                "values, with a space after it"
            )
    if any(gap > 1 and a.end_mark.line == b.start_mark.line for a, b, gap in gaps):
        for a, b, gap in gaps:
            if gap == 1 and a.id == b.id == "scalar" and not (a.style or b.style):
                warning = "line %d: %s,%s is read as two values. If it is one, put it in quotes"
                logging.getLogger("addbo").warning(warning, a.start_mark.line + 1, a.value, b.value)
                break


def _tree(loader: Any, node: Any) -> Any:
    if isinstance(node, yaml.SequenceNode):
        _check_commas(node)
        return [_tree(loader, entry) for entry in node.value]
    if isinstance(node, yaml.MappingNode):
        names = [key.value for key, _ in node.value if key.id == "scalar" and key.value != "<<"]
        if len(set(names)) < len(names) and not hasattr(node, "merged"):
            raise UserError(f"the key {Counter(names).most_common(1)[0][0]!r} is there twice")
        for key, value in node.value:
            where = f"line {key.start_mark.line + 1}"
            if key.id == "scalar" and key.value.startswith("\xa0"):
                raise UserError(f"{where} is indented with non-breaking spaces. Use plain ones")
            if node.flow_style and not value.value and re.fullmatch(r"\d{3}", str(key.value)):
                raise UserError(f"{where}: write the number before ,{key.value} without a comma")
        vars(node)["merged"] = True  # an anchor's node is visited again
        loader.flatten_mapping(node)
        if any(key.id != "scalar" for key, _ in node.value):
            raise UserError(f"line {node.start_mark.line + 1}: put quotes around text with braces")
        return {_tree(loader, key): _tree(loader, value) for key, value in node.value}
    if node.style or node.tag != loader.resolve(yaml.ScalarNode, node.value, (True, False)):
        return loader.construct_object(node)
    plain = _Plain(node.value)
    if re.fullmatch(r"[-+]?\d[\d_]*", plain):
        plain.value = int(plain.replace("_", ""))  # 010 is ten
    elif _FLOAT.fullmatch(plain):
        plain.value = float(plain.replace("_", ""))
    else:
        typed = node.tag.endswith((":bool", ":null", ":int", ":float"))
        plain.value = loader.construct_object(node) if typed else str(plain)
    return plain


def _settled(tree: Any, meaning: Any = lambda plain: plain.value) -> Any:
    """Keys are text."""
    if isinstance(tree, dict):
        return {str(key): _settled(value, meaning) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_settled(entry, meaning) for entry in tree]
    return meaning(tree) if isinstance(tree, _Plain) else tree


def _options(typed: list[Any], for_command: bool) -> dict[str, Any]:
    """What each plain option stands for. A function gets numbers and booleans where it can."""
    plain = [own for own in typed[: MAX_OPTIONS + 1] if isinstance(own, _Plain)]
    meant = {str(own): str(own) if _NO_NUMBER.fullmatch(own) else own.value for own in plain}
    labels = any(_NO_NUMBER.fullmatch(own) for own in plain)
    for own in (own for own in plain if as_text(own.value) != own):
        twins = sum(same(own.value, other.value) for other in plain) > 1
        if (labels and isinstance(own.value, float)) or (
            twins and (for_command or isinstance(own.value, float))
        ):
            meant[str(own)] = str(own)
    return meant


def _space(space: dict[str, Any], for_command: bool) -> tuple[dict[str, Any], Any]:
    """The space, and what settles a mapping of its parameters' values."""
    options = {
        name: _options(listed, for_command)
        for name, own in space.items()
        if isinstance(own, dict)
        and isinstance(listed := own.get("choice", own.get("ordered")), list)
    }

    def value_of(name: str, tree: Any) -> Any:
        return _settled(tree, lambda plain: options.get(name, {}).get(plain, plain.value))

    def values(tree: Any) -> Any:
        return (
            {str(k): value_of(k, v) for k, v in tree.items()}
            if isinstance(tree, dict)
            else _settled(tree)
        )

    settled = _settled(space)
    for name, own in ((name, own) for name, own in space.items() if isinstance(own, dict)):
        spec = settled[name]
        spec |= {
            key: value_of(name, own[key]) for key in ("choice", "ordered", "default") if key in own
        }
        spec |= {"when": values(own["when"])} if "when" in own else {}
        if isinstance(arg := own.get("arg"), dict):
            texts = _settled(arg, lambda plain: "" if plain.value is None else str(plain))
            spec["arg"] = {as_text(value_of(name, key)): texts[str(key)] for key in arg}
        typed = options.get(name, {}) | (
            {str(own["special"]): spec["special"]} if "special" in own else {}
        )
        if for_command and (
            written := {as_text(v): t for t, v in typed.items() if as_text(v) != t}
        ):
            spec["written"] = written
    return settled, values


def read_yaml(file: Path) -> Any:
    if file.stat().st_size > MAX_FILE:
        raise UserError(f"{file} is over {MAX_FILE >> 20} MiB, which is the limit")
    try:
        _check_size(text := file.read_bytes())
        node = (loader := _Loader(text)).get_single_node()
        tree = node and _tree(loader, node)
    except (yaml.YAMLError, ValueError, KeyError) as error:
        fault = ":" if isinstance(error, UserError) else " is not valid YAML:"
        raise UserError(f"{file}{fault} {' '.join(str(error).split())}") from None
    content = _settled(tree)
    for *section, key in (path.split(".") for path in _NAMES) if isinstance(tree, dict) else ():
        typed, own = (root.get(section[0]) if section else root for root in (tree, content))
        if isinstance(typed, dict) and isinstance(typed.get(key), _Plain) and own[key] is not None:
            own[key] = str(typed[key])
    if isinstance(tree, dict) and isinstance(task := tree.get("task"), dict):
        for key in (key for key in _TEXT if isinstance(task.get(key), list | dict)):
            content["task"][key] = _settled(task[key], str)
        if isinstance(space := task.get("space"), dict):
            if len(space) > MAX_PARAMETERS:
                raise UserError(
                    f"the space has over {MAX_PARAMETERS:,} parameters, which is the limit"
                )
            content["task"]["space"], values = _space(space, bool(content["task"].get("command")))
            if queued := tree.get("enqueue"):
                content["enqueue"] = (
                    list(map(values, queued)) if isinstance(queued, list) else values(queued)
                )
    return content
