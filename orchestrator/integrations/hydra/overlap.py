"""Finds overrides that undo a swept one, whose values would be reported without having run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import Any

from hydra.core.override_parser.types import Override

from orchestrator.errors import UserError

IsGroup = Callable[[str], bool]


@dataclass(frozen=True)
class _Clash:
    """A swept override, and another that undoes it."""

    swept: Override
    other: Override
    key: str  # that both set


def leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The dotted keys that `key=value` sets: Hydra merges a mapping, and replaces all else."""
    if isinstance(value, Mapping):
        for name, entry in value.items():
            yield from leaves(f"{key}.{name}", entry)
    else:
        yield key, value


def in_force(given: Sequence[Override], is_group: IsGroup) -> list[Override]:
    """The overrides that count. A later one of the same key takes an earlier one's place."""
    kept: list[Override] = []
    for later in given:
        for place, earlier in enumerate(kept):
            if _gives_way(earlier, later, is_group):
                kept[place] = later
                break
        else:
            kept.append(later)
    return kept


def refuse_overlaps(
    given: Sequence[Override],
    swept: Collection[str],
    is_group: IsGroup,
    never_both: Callable[[str, str], bool] = lambda first, second: False,
) -> None:
    """A swept key may replace part of an earlier fixed override, and nothing else may overlap."""
    groups = [override for override in given if _picks_group(override, is_group)]
    values = [override for override in given if override not in groups]
    clashes = chain(_replaced_values(values, swept), _wiped_groups(groups, values, swept))
    for clash in clashes:
        if not never_both(clash.swept.get_key_element(), clash.other.get_key_element()):
            raise UserError(
                f"{clash.swept.input_line!r} and {clash.other.input_line!r} both set {clash.key}, "
                "so one of them would not run as it says. Set that key in one override only"
            )


def _replaced_values(values: Sequence[Override], swept: Collection[str]) -> Iterator[_Clash]:
    """Where a later override sets a swept key, or a key above or below it."""
    keys_set = {override.get_key_element(): _keys_set(override) for override in values}
    for earlier, later in combinations(values, 2):
        if earlier.get_key_element() not in swept:
            continue
        pairs = product(keys_set[earlier.get_key_element()], keys_set[later.get_key_element()])
        for first, second in pairs:
            if _holds(first, second) or _holds(second, first):
                yield _Clash(earlier, later, max(first, second, key=len))


def _wiped_groups(
    groups: Sequence[Override], values: Sequence[Override], swept: Collection[str]
) -> Iterator[_Clash]:
    """Where a value replaces all of a swept group. Hydra sets values last, whatever the order."""
    for group, value in product(groups, values):
        if group.get_key_element() not in swept:
            continue
        package = group.package or group.key_or_group.replace("/", ".")
        if any(_holds(key, package) for key in _keys_set(value)):
            yield _Clash(group, value, package)


def _gives_way(earlier: Override, later: Override, is_group: IsGroup) -> bool:
    """Whether the later override replaces the earlier, rather than building on it."""
    if (earlier.key_or_group, earlier.package) != (later.key_or_group, later.package):
        return False
    if _picks_group(earlier, is_group) != _picks_group(later, is_group):
        if earlier.is_sweep_override() or later.is_sweep_override():
            raise UserError(
                f"{earlier.input_line!r} and {later.input_line!r} use one key for a group and for "
                f"a mapping. Give the mapping's entries one by one, like {later.key_or_group}.x=1"
            )
        return False
    if earlier.type == later.type or earlier.is_sweep_override():
        return True
    return earlier.is_delete() and not (later.is_add() or later.is_force_add())


def _options(override: Override) -> list[Any]:
    """Enough of its values to tell which keys it sets."""
    if override.is_choice_sweep():
        return list(override.sweep_iterator())
    return [None if override.is_delete() else override.value()]


def _picks_group(override: Override, is_group: IsGroup) -> bool:
    has_mapping = any(isinstance(option, Mapping) for option in _options(override))
    return not has_mapping and is_group(override.key_or_group)


def _keys_set(override: Override) -> list[str]:
    keys: set[str] = set()
    for option in _options(override):
        keys.update(key for key, _ in leaves(override.key_or_group, option))
    return sorted(keys)


def _holds(outer: str, inner: str) -> bool:
    """Whether the inner key is the outer one, or lies under it."""
    return f"{inner}.".startswith(f"{outer}.")
