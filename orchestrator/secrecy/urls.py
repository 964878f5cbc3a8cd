"""The password in a URL, which is stored as `***` and read again from the environment."""

import os
import re

from orchestrator.errors import UserError
from orchestrator.secrecy.recognition import PREFIX, STARS


def _password_pattern(never: str) -> re.Pattern[str]:
    """A password may hold `@` and `/`, but a port before a path is none."""
    user = r"(?:\$\{[^}]*\}|(?!\$\{)[^/:@\s])*+"
    password = rf"(?!\d+[/?#,])(?P<password>[^@{never}]+(?:@[^@/?{never}]*(?=@))*)"
    return re.compile(
        rf"(?P<scheme>\w{{0,30}})://(?P<user>{user}):{password}(?=@(?P<host>[\w.-]*))"
    )


PASSWORD = _password_pattern(r'\s"')  # in a longer text
_IN_WHOLE_URL = _password_pattern(r"\n")
_IN_QUERY = re.compile(r"(?i)[?&;](?:password|pwd|token)=(?P<password>[^&;#\s\"']+)")


def variable_name(*words: str) -> str:
    return PREFIX + "_".join(re.findall(r"[A-Z\d]+", " ".join(words).upper()))


def variable_for(match: re.Match[str]) -> str:
    """The name of the variable that holds the password which was matched."""
    if match.re is _IN_QUERY:
        return variable_name("password", *re.findall(r"://(?:.*@)?([\w.-]*)", match.string)[:1])
    return variable_name(match["scheme"], match["user"], match["host"])


def with_password(match: re.Match[str], password: str) -> str:
    """The matched text, with another password."""
    return match.string[match.start() : match.start("password")] + password


def without_password(text: str) -> str:
    for pattern in (PASSWORD, _IN_QUERY):
        text = pattern.sub(lambda match: with_password(match, STARS), text)
    return text


def password_in(url: str) -> re.Match[str] | None:
    return _IN_WHOLE_URL.search(url) or _IN_QUERY.search(url)


def starred(url: str) -> str:
    match = password_in(url)
    return url[: match.start("password")] + STARS + url[match.end("password") :] if match else url


def hidden(url: str) -> str:
    """The URL as it may be stored. This process and its children can have it `revealed`."""
    match = password_in(url)
    if match and match["password"] != STARS:
        os.environ[variable_for(match)] = match["password"]
    return starred(url)


def lacking(url: str) -> str | None:
    """The variable that must be set before the URL can be revealed."""
    match = password_in(url)
    if match and match["password"] == STARS and variable_for(match) not in os.environ:
        return variable_for(match)
    return None


def revealed(url: str) -> str:
    if name := lacking(url):
        raise UserError(f"the password of {url} is not stored. Set the variable {name} to it")
    match = password_in(url)
    if not match or match["password"] != STARS:
        return url
    return url[: match.start("password")] + os.environ[variable_for(match)] + url[match.end() :]
