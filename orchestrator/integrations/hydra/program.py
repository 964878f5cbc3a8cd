"""Reads how a config describes the user's program."""

import re
import shlex
from pathlib import Path, PurePosixPath
from typing import Any

from orchestrator.errors import UserError, one_of, switch
from orchestrator.execution.commands.command import Command, Words
from orchestrator.execution.commands.template import Templates
from orchestrator.space.parameters import Choice, Parameter, as_text
from orchestrator.space.space import Space

COMMAND_KEYS = "setup", "teardown", "env", "files", "read"
PROGRAMS = "arg", "written"  # keys of a parameter that say how a program gets it
MAX_TEMPLATE = 2**24  # bytes


def with_switches(section: dict[str, Any]) -> dict[str, Any]:
    """The space, with a boolean parameter for each of `switches`."""
    space, switches = section["space"] or {}, _mapping(section, "switches")
    if not isinstance(space, dict):
        raise UserError("task.space must map names to parameters, like x: {float: [0, 1]}")
    space = {  # as JSON would read it back
        name: own | {"arg": {as_text(k): v for k, v in own["arg"].items()}}
        if isinstance(own, dict) and isinstance(own.get("arg"), dict)
        else own
        for name, own in space.items()
    }
    for key in switches:
        one_of(
            "key",
            f"task.switches.{key}",
            [f"task.switches.{k}" for k in ("forms", "enabled", "disabled")],
        )
    forms = switches.get("forms")
    if switches and not (
        isinstance(forms, list) and len(forms) in (1, 2) and "{}" in str(forms[0])
    ):
        raise UserError('task.switches.forms must be like ["-f{}", "-fno-{}"]: for on, and for off')
    for key in ("enabled", "disabled"):
        names = switches.get(key) or []
        for name in map(as_text, names) if isinstance(names, list) else str(names).split():
            if name in space:
                raise UserError(f"the name {name!r} is used twice, in task.switches")
            texts = [as_text(form).replace("{}", name) for form in forms or ()]
            space[name] = {
                "bool": key == "enabled",
                "arg": dict(zip(("true", "false"), [*texts, ""], strict=False)),
            }
    return space


def without_args(space: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {k: v for k, v in own.items() if k not in PROGRAMS} if isinstance(own, dict) else own
        for name, own in space.items()
    }


def _mapping(section: dict[str, Any], key: str) -> dict[Any, Any]:
    if not isinstance(given := section[key] or {}, dict):
        raise UserError(f"task.{key} must hold keys, but is {given!r:.100}")
    return given


def _words(key: str, given: Any) -> Words:
    if not isinstance(given, list) or not given or any(isinstance(w, list | dict) for w in given):
        raise UserError(
            f"{key} must be a list of arguments, with quotes around any that has braces: "
            '[./bench.sh, "{rate}"]. No shell runs it'
        )
    return tuple(map(as_text, given))


def _commands(key: str, given: Any) -> list[Words]:
    several = isinstance(given, list) and all(isinstance(own, list) for own in given)
    return [_words(key, own) for own in (given if several else [] if given is None else [given])]


def _flag(name: str, parameter: Parameter, given: Any) -> dict[str | None, Words]:
    """`{}` stands for the value. A boolean's text without it is given when that is true."""

    def words(text: Any) -> Words:
        try:
            own = (
                text
                if isinstance(text, list)
                else shlex.split("" if text is None else as_text(text))
            )
        except ValueError as error:
            raise UserError(f"parameter {name!r}: in `arg`, {str(error).lower()}") from None
        return [
            re.sub(r"\{(:[^{}]*)?\}", lambda m: f"{{{name}{m[1] or ''}}}", as_text(w)) for w in own
        ]

    options = list(map(as_text, parameter.options)) if isinstance(parameter, Choice) else []
    if isinstance(given, dict):
        if not options:
            raise UserError(
                f"parameter {name!r}: only a choice's `arg` is a mapping. "
                "In YAML, put quotes around text with braces"
            )
        boolean = set(options) <= {"true", "false"}
        keys = (as_text(switch(f"a key in {name}'s arg", key)) if boolean else key for key in given)
        return {
            one_of(f"option in {name}'s arg", key, options): words(text)
            for key, text in zip(keys, given.values(), strict=True)
        }
    if any(f"{{{name}" in word for word in words(given)):
        return {None: words(given)}
    if options and set(options) <= {"true", "false"}:
        return {"true": words(given)}
    raise UserError(f'parameter {name!r}: `arg` needs {{}} for the value, as in "--{name}={{}}"')


def _template(name: Any, source: Any, root: Path) -> str:
    place, file = PurePosixPath(str(name)), root / str(source)
    if place.is_absolute() or ".." in place.parts or not place.name:
        raise UserError(f"task.files: {name} must be a name inside the trial's folder")
    if not file.is_file() or file.stat().st_size > MAX_TEMPLATE:
        raise UserError(
            f"task.files: there is no template {file}, of up to {MAX_TEMPLATE >> 20} MiB"
        )
    return file.read_bytes().decode(errors="surrogateescape")


def _pattern(name: Any, text: Any) -> re.Pattern[str]:
    try:
        return re.compile(str(text), re.MULTILINE)
    except re.error as error:
        raise UserError(f"task.read.{name} is no regular expression: {error}") from None


def command_of(section: dict[str, Any], space: Space) -> Command:
    environment, root = _mapping(section, "env"), Path(section["root"] or ".")
    for name in (name for name in environment if not re.fullmatch(r"[^\W\d]\w*", str(name))):
        raise UserError(f"task.env: {name!r} cannot be the name of a variable")
    for name in (name for name, text in environment.items() if isinstance(text, dict | list)):
        raise UserError(f"task.env.{name} must be text: put quotes around any that has braces")
    args = {name: own["arg"] for name, own in section["space"].items() if "arg" in own}
    return Command(
        _words("task.command", section["command"]),
        Templates(
            space.parameters | space.axes,
            {name: own.get("written", {}) for name, own in section["space"].items()},
        ),
        flags={name: _flag(name, space.parameters[name], given) for name, given in args.items()},
        environment={
            name: "" if text is None else as_text(text) for name, text in environment.items()
        },
        files={
            str(name): _template(name, own, root)
            for name, own in _mapping(section, "files").items()
        },
        setup=_commands("task.setup", section["setup"]),
        teardown=_commands("task.teardown", section["teardown"]),
        read={str(name): _pattern(name, text) for name, text in _mapping(section, "read").items()},
        sources={str(name): str(source) for name, source in _mapping(section, "files").items()},
    )
