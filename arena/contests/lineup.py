"""Turns what a user lists into labelled tasks and entrants."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from bandit_arena.core import checks

from ..brackets import as_recipe, split_options, with_options
from ..running.storage.manifest import Sweep
from ..tasks.making import label_of, make_task
from ..tasks.task import Task

MAX_CHOICES = 1000


def labelled(kind: str, specs: Any, make: Callable[[Any, str | None], Any]) -> list[Any]:
    return _distinct(kind, [make(spec, label) for label, spec in _listed(specs)])


def terms_given(horizon: Any, delay: Any, random_delay: Any, batch: Any) -> dict[str, Any]:
    terms = {"horizon": horizon, "delay": delay, "random_delay": random_delay, "batch": batch}
    return {name: value for name, value in terms.items() if value is not None}


def checked_grid(what: str, grid: Any) -> dict[str, list[Any]]:
    if not (isinstance(grid, Mapping) and grid):
        raise ValueError(f"{what} must give options their values, as in {{'alpha': [0.1, 1]}}")
    for name, values in grid.items():
        if not (checks.is_list(values) and len(values)):
            raise ValueError(f"{what}: {name} needs a list of values, not {values!r}")
        checks.whole_number(f"the number of values of {name}", len(values), high=MAX_CHOICES)
        checks.names(f"{what}: {name}", values, "")
    return {n: v.tolist() if hasattr(v, "tolist") else list(v) for n, v in grid.items()}


def swept_tasks(specs: Any, sweep: Any, terms: dict[str, Any]) -> tuple[list[Task], Sweep | None]:
    """Each task, or each at every value of the sweep."""
    if sweep is None:
        return labelled("task", specs, lambda spec, label: make_task(spec, label, **terms)), None
    (option, values), *others = checked_grid("sweep", sweep).items()
    if others:
        raise ValueError(f"a sweep varies one option, not {checks.listing(sweep)}")
    tasks, labels = [], {}
    for label, spec in _listed(specs):
        typed = split_options(os.fspath(spec))[1] if isinstance(spec, str | os.PathLike) else {}
        label = label or label_of(spec)
        if option in typed | terms:
            raise ValueError(f"{label} is given its {option} already, so that cannot be swept")
        labels[label] = [with_options(label, {option: value}) for value in values]
        for own, value in zip(labels[label], values, strict=True):
            tasks.append(make_task(spec, own, **terms, **{option: value}))
    plain = as_recipe("", {option: values})
    stored = plain["options"][option] if plain else list(map(str, values))
    return _distinct("task", tasks), Sweep(option=option, values=stored, tasks=labels)


def _listed(specs: Any) -> list[tuple[str | None, Any]]:
    if isinstance(specs, Mapping):
        return [(str(label), spec) for label, spec in specs.items()]
    return [(None, spec) for spec in (specs if checks.is_list(specs) else [specs])]


def _distinct(kind: str, made: list[Any]) -> list[Any]:
    if not made:
        raise ValueError(f"there is no {kind} to evaluate")
    label, count = Counter(each.label for each in made).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the {kind} {label!r} is listed twice. In Python, a dict gives labels")
    return made
