"""Knows which arguments of a command a shell will read as a script."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.execution.commands.formats.marks import MARK

SHELL = re.compile(r"(ba|da|a|z|k|mk|rba|ya)?sh[\d.]*|\$SHELL")
_WITH_COMMAND_OPTION = {"su", "runuser", "flock", "script", "sg", "nix-shell", "sbatch"}
_SHELL_OPTION_WITH_VALUE = re.compile(r"[-+][a-zA-Z]*[oO]|--rcfile|--init-file")
_SSH_OPTION_WITH_VALUE = re.compile(r"-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]")


def scripts_among(words: Sequence[str]) -> list[int]:
    """The places of the scripts. A placeholder that is a whole script needs no quoting."""
    places: set[int] = set()
    for place, word in enumerate(words):
        following = [place + 1 + index for index in _scripts_of(word, words[place + 1 :])]
        if len(following) != 1 or not MARK.fullmatch(words[following[0]].strip()):
            places.update(following)
    return sorted(places)


def is_shell(words: Sequence[str]) -> bool:
    """Whether the command starts a shell directly, and so with the same variables."""
    return bool(words and SHELL.fullmatch(words[0].rpartition("/")[2]))


def reads_input(words: Sequence[str]) -> bool:
    """Whether the command runs its standard input as a script."""
    for place, word in enumerate(words):
        program = word.rpartition("/")[2]
        rest = words[place + 1 :]
        if SHELL.fullmatch(program):
            first = _first_operand(rest, _SHELL_OPTION_WITH_VALUE)
            return first == len(rest) or "-s" in rest[:first]
        if program == "ssh" and not list(_scripts_of(word, rest)):
            return True
    return False


def _scripts_of(word: str, arguments: Sequence[str]) -> Iterator[int]:
    program = word.rpartition("/")[2]
    if SHELL.fullmatch(program):
        first = _first_operand(arguments, _SHELL_OPTION_WITH_VALUE)
        options = arguments[:first]
        has_script = any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", option) for option in options)
        if has_script and first < len(arguments):
            yield first
    elif program == "ssh":
        yield from range(_first_operand(arguments, _SSH_OPTION_WITH_VALUE) + 1, len(arguments))
    elif program == "eval":
        yield from range(len(arguments))
    elif program == "trap" and arguments:
        yield 0
    elif program in _WITH_COMMAND_OPTION:
        yield from _command_options(program, arguments)


def _command_options(program: str, arguments: Sequence[str]) -> Iterator[int]:
    option = r"--wrap" if program == "sbatch" else r"-[a-z]*c|--command|--run"
    for place, argument in enumerate(arguments):
        if re.fullmatch(option, argument) and place + 1 < len(arguments):
            yield place + 1
        elif re.match(f"({option})=", argument):
            yield place


def _first_operand(arguments: Sequence[str], takes_value: re.Pattern[str]) -> int:
    """The place of the first that is neither an option nor an option's value."""
    place = 0
    while place < len(arguments) and re.fullmatch(r"[-+]\S*", arguments[place]):
        place += 2 if takes_value.fullmatch(arguments[place]) else 1
    return min(place, len(arguments))
