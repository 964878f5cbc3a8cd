"""An optimiser that shows which lessons it gets, and related studies to give it."""

import numpy as np

from orchestrator import Float
from orchestrator.optimizers import Suggestion
from orchestrator.optimizers.lessons import Agreement, Lesson
from orchestrator.problem.related import RelatedStudy

SPACE = {"x": Float(0, 1, default=0.5), "y": Float(0, 1, default=0.5)}


class Pupil:
    """It searches at random, and finds that every lesson agrees, except on `x`."""

    def learn(self, source, space, seed):
        return Lesson(name=source.name, readings=[], hazard=None)

    def suggest(self, request):
        self.lessons = request.lessons
        found = {"chance": 0.95, "correlation": 0.8, "reversed": False, "disputed": ["x"]}
        agreements = [Agreement(name=name, results=20, **found) for name in self.taught]
        return Suggestion(request.rng().random(request.space.domain.dim), agreements=agreements)

    @property
    def taught(self):
        return [lesson.name for lesson in self.lessons]


def source(name, best=0.2):
    """Twelve results and a failure. It has `x` of `SPACE`, and `gone` in place of `y`."""
    values = np.linspace(0, 1, 12).tolist()
    return RelatedStudy(
        name=name,
        params=[{"x": x, "gone": 1} for x in [*values, 0.99]],
        results=[*({"value": (x - best) ** 2 - 100} for x in values), None],
        directions={"value": "minimize"},
    )
