"""Finds overrides that undo a swept one, whose values would be reported without having run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

from hydra.core.override_parser.types import Override

from orchestrator.errors import UserError

IsGroup = Callable[[str], bool]


def leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The dotted keys that `key=value` sets: Hydra merges a mapping, and replaces all else."""
    if isinstance(value, Mapping):
        for name, entry in value.items():
            yield from leaves(f"{key}.{name}", entry)
    else:
        yield key, value


def in_force(given: Sequence[Override], is_group: IsGroup) -> list[Override]:
    """Without those that a later one of the same key takes the place of."""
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
    keys_set = {override.get_key_element(): _keys_set(override) for override in values}

    def refuse(victim: Override, other: Override, key: str) -> None:
        if not never_both(victim.get_key_element(), other.get_key_element()):
            raise UserError(
                f"{victim.input_line!r} and {other.input_line!r} both set {key}, so one of them "
                "would not run as it says. Set that key in one override only"
            )

    for earlier, later in combinations(values, 2):
        if earlier.get_key_element() in swept:
            pairs = product(keys_set[earlier.get_key_element()], keys_set[later.get_key_element()])
            for first, second in pairs:
                if _holds(first, second) or _holds(second, first):
                    refuse(earlier, later, max(first, second, key=len))
    for group, value in product(groups, values):  # Hydra sets values after all groups
        package = group.package or group.key_or_group.replace("/", ".")
        is_wiped = any(_holds(key, package) for key in keys_set[value.get_key_element()])
        if is_wiped and group.get_key_element() in swept:
            refuse(group, value, package)


def _gives_way(earlier: Override, later: Override, is_group: IsGroup) -> bool:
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
    found = (leaves(override.key_or_group, option) for option in _options(override))
    return sorted({key for pairs in found for key, _ in pairs})


def _holds(outer: str, inner: str) -> bool:
    return f"{inner}.".startswith(f"{outer}.")
