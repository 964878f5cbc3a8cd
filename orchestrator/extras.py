"""Says how to install the optional packages that a feature needs."""

from importlib.util import find_spec

from orchestrator.errors import UserError


def require_extra(extra: str, *modules: str) -> None:
    """`modules` are those that the extra of that name installs."""
    if not all(map(find_spec, modules)):
        raise UserError(f"this needs more packages. In addbo's folder: pip install '.[{extra}]'")
