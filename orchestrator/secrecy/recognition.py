"""Tells a secret from a setting, by its name, by where it stands and by how it looks."""

import os
import re
from enum import Enum, auto
from functools import lru_cache

PREFIX = "ADDBO_SECRET_"  # of the variables that hold the secrets which a user wrote out
STARS = "***"
SHORTEST = 6  # characters of a value that is masked on suspicion alone

_SECRET_NAME = re.compile(
    r"(password|passwd|passphrase|secret|token|apikey|credentials?)$|(^|_)pw$|_pwd$"
    r"|(api|secret|access|private|license|account|signing|encryption)_key$"
)
_NO_SECRET_NAME = re.compile(  # switches, and the tokens of language models
    r"(^|_)(no|ask|use|skip|prompt|eos|bos|pad|unk|sep|cls|mask|stop|start|end|max|min|num|per"
    r"|first|last|next|new|special)_token$|(^|_)(no|ask|use|skip|prompt)_[a-z]+$"
)
_SECRET_WORD = re.compile(r"passw|secret|credential|(^|_)(pw|token|auth)(_|$)")
_SETTING_NAME = re.compile(
    r"(^|_)(path|dir|folder|file|root|home|data|dataset|model|host|hostname|user|username|name"
    r"|mode|device|devices|version|commit|branch|tag|image|region|workload|flags)$"
)
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?[a-z]{0,3}", re.IGNORECASE)
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}", re.IGNORECASE)
_BEFORE_SECRET = re.compile(r"(://[^/@\s]*:|\b(Bearer|Basic) )\Z")
_KEY_BEFORE = re.compile(r"""([\w.-]+)["']? ?[=: ] ?["']?\Z""")


class Kind(Enum):
    SECRET = auto()  # masked, and no part of the objective
    DOUBTFUL = auto()  # masked, but a change to it is noticed
    SETTING = auto()


def _words(name: str) -> str:
    """The name in one spelling: `--dbPassword` becomes `db_password`."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()


@lru_cache(10_000)
def is_secret_name(name: str) -> bool:
    """Whether a variable, a key or an option of that name holds a secret."""
    if name.startswith(PREFIX) or re.search(r"(^|_|SSH)PASS$", name):
        return True
    words = _words(name)
    return bool(_SECRET_NAME.search(words)) and not _NO_SECRET_NAME.search(words)


def announces_secret(before: str) -> bool:
    """Whether a secret comes next, as after `--password=`."""
    key = _KEY_BEFORE.search(before[-200:])
    return bool(_BEFORE_SECRET.search(before) or (key and is_secret_name(key[1])))


def could_be_secret(value: str) -> bool:
    """Under a secret's name, a switch or the name of a file is still none."""
    return not re.fullmatch(
        r"(?i)|true|false|yes|no|on|off|null|none|auto|\d{1,3}|\*+|[~.]*/[\w./-]*\.\w+", value
    )


def kind_of(name: str, value: str, before: str = "") -> Kind:
    """Judges a variable's value. `before` is the text that it follows."""
    if not value:
        return Kind.SETTING
    if is_secret_name(name) or announces_secret(before):
        return Kind.SECRET
    is_path = value.startswith(("/", "./", "../", "~/")) or os.path.lexists(value)
    if is_path or _NUMBER.fullmatch(value):
        return Kind.SETTING
    if _SECRET_WORD.search(_words(name)):
        return Kind.SECRET
    if len(value) < SHORTEST or _SETTING_NAME.search(_words(name)):
        return Kind.SETTING
    return _kind_by_looks(value)


def _kind_by_looks(value: str) -> Kind:
    if "://" in value:  # its password is dealt with apart
        return Kind.DOUBTFUL if _RANDOM.search(value.rpartition("@")[2]) else Kind.SETTING
    return Kind.SECRET if _RANDOM.search(value) else Kind.DOUBTFUL
