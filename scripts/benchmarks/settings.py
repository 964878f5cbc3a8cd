"""Synthetic stand-ins for servers and compilers. The seed draws a new one."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.mixed import Mixed, Params
from orchestrator import Choice, Float, Int

Kind = Float | Int | Choice


def knobs(count: int, rng: np.random.Generator) -> dict[str, Kind]:
    """Switches, options, small integers, sizes and shares. Many defaults lie on a bound."""
    kinds: list[list[Kind]] = [
        [Choice([False, True], default=on) for on in (False, True)],
        [Choice(list("abcd")[:options], default="a") for options in (3, 4)],
        [Int(0, 2, default=0), Int(0, 4, default=4)],
        [Int(1, 2**20, log=True, default=size) for size in (8, 4096)],
        [Float(0, 1, default=share) for share in (0, 0.1, 0.5, 0.9)],
    ]
    choices = [kinds[i % len(kinds)] for i in range(count)]
    return {f"k{i}": among[rng.integers(len(among))] for i, among in enumerate(choices)}


def place(kind: Kind, value: Any) -> float:
    """From 0 to 1."""
    if isinstance(kind, Choice):
        return list(kind.options).index(value) / (len(kind.options) - 1)
    low, high, at = (np.log if kind.log else np.array)([kind.low, kind.high, value])
    return float((at - low) / (high - low))


def server(seed: int) -> Mixed:
    """Minus a throughput. Of 100 settings a few matter much, in steps and ramps, some in pairs."""
    rng = np.random.default_rng([seed, 100])
    space = knobs(100, rng)
    weights = 1 / (1 + rng.permutation(100)) ** 1.1
    levels = rng.uniform(-1, 1, (100, 5))  # the effect at each quarter of the range
    ordered = np.arange(100) % 5 >= 3
    levels[ordered] = np.sort(levels[ordered]) * rng.choice([-1, 1], (ordered.sum(), 1))
    pairs = rng.permutation(np.argsort(-weights)[:8]).reshape(4, 2)

    def effects(p: Params) -> np.ndarray:
        places = [place(kind, p[name]) for name, kind in space.items()]
        return np.array(
            [np.interp(4 * at, range(5), curve) for at, curve in zip(places, levels, strict=True)]
        )

    usual = effects({name: kind.default for name, kind in space.items()})

    def function(p: Params) -> float:
        effect = effects(p)
        noise = np.random.default_rng(np.frombuffer(effect.tobytes(), np.uint32)).normal(0, 0.02)
        alone = weights @ (effect - usual) / 2
        together = effect[pairs].prod(1).sum() / 8
        return -float(np.exp(alone + together + noise))

    return Mixed(space, function)


def cliffs(seed: int) -> Mixed:
    """A running time over 50 flags with good defaults: a sixth ruin it, and a few help."""
    rng = np.random.default_rng([seed, 50])
    effects = rng.normal(0.005, 0.015, 50)
    effects[:8], effects[8:11] = rng.uniform(0.15, 0.7, 8), [-0.3, -0.12, -0.06]
    order = rng.permutation(50)

    def function(p: Params) -> float:
        changed = np.array([p[f"f{i}"] != i % 2 for i in order])
        noise = np.random.default_rng([seed, *changed.astype(int)]).normal(0, 0.01)
        return float(np.exp(effects @ changed - 0.2 * changed[9] * changed[11] + noise))

    return Mixed({f"f{i}": Choice([0, 1], default=i % 2) for i in range(50)}, function)


def hidden(seed: int, *, middle: bool) -> Mixed:
    """Among 100 settings, one gives a gain of 1: a small integer's middle, or a range's far half.

    Each of the others costs up to 0.01 away from its default, but for four that can gain 0.05.
    """
    rng = np.random.default_rng([seed, 1])
    space, key = knobs(100, rng), f"k{rng.integers(100)}"
    space[key] = Int(0, 2, default=0) if middle else Float(0, 1, default=0.1)
    costs = np.where(rng.permutation(100) < 4, -0.05, rng.uniform(0, 0.01, 100))

    def function(p: Params) -> float:
        away = [abs(place(kind, p[n]) - place(kind, kind.default)) for n, kind in space.items()]
        return float(costs @ away - (p[key] == 1 if middle else p[key] > 0.5))

    return Mixed(space, function)


HIDDEN = {
    "hidden-middle": partial(hidden, middle=True),
    "hidden-half": partial(hidden, middle=False),
}
SETTINGS = {"server-100": server, "cliffs-50": cliffs}
