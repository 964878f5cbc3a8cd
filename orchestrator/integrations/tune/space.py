"""Between Tune's nested configs and our parameters. An option is its place in the list."""

import copy
import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars
from ray.tune.utils import flatten_dict

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of, unknown
from orchestrator.integrations.tutor import as_choice
from orchestrator.space.beliefs import likely_places
from orchestrator.space.checking import about
from orchestrator.space.parameters import Choice, Float, Int, Parameter
from orchestrator.space.space import Params, Space

Config = dict[str, Any]
Keys = tuple[Any, ...]  # the way to a value in a config
_SIGMAS = 3  # on each side: the range that stands for a normal distribution
_PLACEHOLDERS = ("__ref_ph", "__fn_ph")  # how Tune shows a searcher an object, and a sample_from
_ABSENT = object()


def has_ranges(config: Config) -> bool:
    _, domains, grids = parse_spec_vars(config)
    return bool(domains or grids)


@dataclass(frozen=True)
class TuneSpace:
    config: Config
    beliefs: dict[str, Any] = field(default_factory=dict)  # by a name like `a/b`

    @cached_property
    def _domains(self) -> dict[Keys, Any]:
        _, domains, grids = parse_spec_vars(self.config)
        if grids:
            keys, _ = grids[0]
            name = _name(keys)
            raise UserError(f"{name}: AddboSearch takes no grid_search. Use tune.choice")
        if not domains:
            raise UserError("AddboSearch needs a range or a choice, in param_space or its `space`")
        return dict(domains)

    @cached_property
    def space(self) -> Space:
        domains = {_name(keys): domain for keys, domain in self._domains.items()}
        parameters = {name: _parameter(name, domain) for name, domain in domains.items()}
        for name, likely in self.beliefs.items():
            domain = domains[one_of("name in `likely`", name, domains)]
            if isinstance(domain, sample.Categorical):
                with about(name):
                    likely = likely_places(domain.categories, likely)
            parameters[name] = replace(parameters[name], likely=likely)
        return Space(parameters)

    @cached_property
    def as_written(self) -> Space:
        """The same space with the options themselves, as another study would have them."""
        choices = {
            _name(keys): as_choice(domain.categories)
            for keys, domain in self._domains.items()
            if isinstance(domain, sample.Categorical)
        }
        return Space(self.space.parameters | choices)

    def config_of(self, params: Params, *, without: Collection[str]) -> Config:
        """A trial's config, without those top-level keys unless something under them is tuned."""
        left_out = set(without) - {keys[0] for keys in self._domains}
        config = {
            key: copy.deepcopy(value) for key, value in self.config.items() if key not in left_out
        }
        for keys, domain in self._domains.items():
            value = params[_name(keys)]
            if isinstance(domain, sample.Categorical):
                value = domain.categories[value]
            assign_value(config, keys, value)
        return config

    def params_of(self, point: Config, source: str) -> Params:
        """The tuned values that a point has. It is nested, or has names like `a/b`."""
        params = {}
        for keys, domain in self._domains.items():
            name = _name(keys)
            value = _value_in(point, keys)
            if value is _ABSENT:
                continue
            if isinstance(domain, sample.Categorical):
                value = _place(domain.categories, value, f"{source}: {name}")
            params[name] = value
        return params

    def wanted(self, point: Config) -> Params:
        """The tuned values of a point to evaluate. It must hold only what a trial would get."""
        self._check_names(point)
        self._check_constants(point)
        return self.params_of(point, "points_to_evaluate")

    def _check_names(self, point: Config) -> None:
        known = [_name(keys) for keys in [*_constants(self.config), *self._domains]]
        for name in map(_name, _constants(point)):
            if not any(_holds(name, other) or _holds(other, name) for other in known):
                raise unknown("name in points_to_evaluate", name, known)

    def _check_constants(self, point: Config) -> None:
        for keys, constant in _constants(self.config).items():
            if _is_placeholder(_value_in(self.config, keys[:-1])):
                continue
            value = _value_in(point, keys)
            if value is not _ABSENT and not _could_be(constant, value):
                raise UserError(
                    f"points_to_evaluate: {_name(keys)} is {value!r}, "
                    f"but the space fixes it at {constant!r}"
                )

    def could_have_given(self, params: Params, result: dict[str, Any]) -> bool:
        """Whether the config in one of Tune's flat results fits those parameters."""
        config = self.config_of(params, without=self.config)
        expected = flatten_dict({"config": config})
        found = flatten_dict(result)
        return all(_could_be(value, found.get(key, _ABSENT)) for key, value in expected.items())


def _name(keys: Keys) -> str:
    return "/".join(map(str, keys))


def _holds(outer: str, inner: str) -> bool:
    """Whether the inner name is the outer one, or lies under it."""
    return f"{inner}/".startswith(f"{outer}/")


def _constants(config: Config) -> dict[Keys, Any]:
    constants, _, _ = parse_spec_vars(config)
    return dict(constants)


def _value_in(point: Config, keys: Keys) -> Any:
    if _name(keys) in point:
        return point[_name(keys)]
    value: Any = point
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return _ABSENT
    return value


def _place(options: list[Any], value: Any, what: str) -> int:
    equal = [place for place, option in enumerate(options) if option == value]
    if not equal:
        raise UserError(
            f"{what}: {value!r} is no option. For options that are objects, "
            "give the space as AddboSearch(space=...)"
        )
    return min(equal, key=lambda place: type(options[place]) is not type(value))  # True is not 1


def _is_placeholder(value: Any) -> bool:
    if not isinstance(value, tuple) or len(value) != 2:
        return False
    return isinstance(value[0], str) and value[0] in _PLACEHOLDERS


def _could_be(ours: Any, theirs: Any) -> bool:
    """Whether `theirs` could be a copy of `ours`. A copy of an object need not equal it."""
    if _is_placeholder(ours):
        return True
    if isinstance(ours, list | tuple):
        alike = isinstance(theirs, list | tuple) and len(ours) == len(theirs)
        return alike and all(map(_could_be, ours, theirs))
    if isinstance(ours, dict):
        if not isinstance(theirs, dict):
            return False
        return all(_could_be(value, theirs.get(key)) for key, value in ours.items())
    if isinstance(ours, float) and math.isnan(ours):
        return True
    return not isinstance(ours, str | int | float | None) or bool(ours == theirs)


def _parameter(name: str, domain: Any) -> Parameter:
    sampler = domain.get_sampler()
    step = None
    if isinstance(sampler, sample.Quantized):
        step = sampler.q
        sampler = sampler.get_sampler()
    if isinstance(domain, sample.Function):
        raise UserError(f"{name}: AddboSearch takes a sample_from only in param_space")
    if not isinstance(sampler, sample.Uniform | sample.LogUniform | sample.Normal):
        raise UserError(f"{name}: AddboSearch does not know the sampler {type(sampler).__name__}")
    if isinstance(domain, sample.Float | sample.Integer):
        return _range(domain, sampler, step)
    if not isinstance(domain, sample.Categorical):
        raise UserError(f"{name}: AddboSearch does not know the domain {type(domain).__name__}")
    if has_ranges({name: domain.categories}):
        raise UserError(f"{name}: AddboSearch takes no choice among spaces")
    return Choice(range(len(domain.categories)))


def _range(domain: Any, sampler: Any, step: float | None) -> Parameter:
    low, high = domain.lower, domain.upper
    log = isinstance(sampler, sample.LogUniform)
    if isinstance(sampler, sample.Normal):
        low, high = sampler.mean - _SIGMAS * sampler.sd, sampler.mean + _SIGMAS * sampler.sd
    if step:  # Tune's grid is the multiples of the step
        first_multiple = math.ceil(low / step - 1e-9) * step
        low = float(f"{first_multiple:.12g}")  # 0.3, and not 0.30000000000000004
    if isinstance(domain, sample.Float):
        return Float(low, high, log=log, step=step)
    if step in (None, 1):  # only then does Tune leave out the upper bound
        high -= 1
    return Int(int(low), int(high), log=log, step=int(step or 1))
