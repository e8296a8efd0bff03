"""PewterRegions-v0: which target to search for in a region."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats
from bandit_arena.core.geometry import distances_km
from bandit_arena.core.problem import Problem

from . import geography
from .engine.arrivals import ByCoordinates
from .engine.base import BanditEnv
from .engine.decision import Decision
from .engine.drift import Drift
from .engine.world import TableWorld, World
from .geography import Places
from .highest_score import chance_of_highest
lazy from .engine import pictures

DEFAULT_REGIONS = [
    (32.353076, -96.762568),
    (32.804893, -96.695360),
    (32.921473, -96.388563),
    (32.822193, -97.199717),
]
DEFAULT_TARGETS = {
    "Bulbasaur": (32.601001, -96.808131),
    "Charmander": (33.223115, -96.727247),
    "Pikachu": (33.018027, -96.892447),
}
DEFAULT_STRENGTHS = (0.550798, 0.708148, 0.290905)
OBSERVATIONS = ("region", "coordinates")


class SearchEnv(BanditEnv):
    """Renders any problem whose contexts are regions and whose actions are targets."""

    def describe(self, problem: Problem, last: Decision | None) -> str:
        if last is None:
            regions = f"{problem.context_count} regions, " if problem.context_count else ""
            return f"{regions}{problem.action_count} targets, no search yet"
        region, target = last.seen(problem), problem.action_names[last.action]
        return f"{region}: looked for {target}, {'found' if last.reward else 'not found'}"

    def picture(self, problem: Problem, last: Decision | None) -> np.ndarray:
        return pictures.search_map(problem, last, self.describe(problem, last))


class PewterRegionsEnv(SearchEnv):
    """A request comes from a region, and the action is the one target to look for.

    One target is present. The reward is 1 if it is the one looked for, and a miss does not reveal
    which it was. Each target draws a normal score and the highest is present. The score's
    standard deviation is `noise` and, with d the great-circle distance, its location is

        strength[target] * (1 - distance_strength * d[region, target] / max(d))

    Options:
        horizon: Steps in an episode.
        regions, targets: A count, names, a list of (latitude, longitude), or a dict of those.
        region_weights: How often each region asks.
        strengths, noise, distance_strength: As above.
        blur: Multiplies each location by a draw from [1 - blur, 1 + blur].
        probabilities: Any truth, regions x targets, with rows that sum to at most 1. Agents then
            get distances only for the coordinates that are given.
        city: A name or coordinates. Places are drawn in a disc of 0.5015 degrees around it.
        observation: "region" for its index, or "coordinates" for its latitude and longitude.
        drift, drift_period: The strengths trade places, "abrupt"ly or "gradual"ly.
    """

    def __init__(
        self,
        *,
        horizon: int = 3000,
        regions: Any = None,
        targets: Any = None,
        region_weights: Any = None,
        strengths: Any = None,
        noise: float = 0.5,
        distance_strength: float = 1.0,
        blur: float = 0.0,
        probabilities: Any = None,
        city: Any = "Pewter",
        observation: str = "region",
        drift: str | None = None,
        drift_period: int | None = None,
        **shared: Any,
    ) -> None:
        if observation not in OBSERVATIONS:
            raise ValueError(checks.unknown("observation", str(observation), OBSERVATIONS))
        self._horizon, self._shows_coordinates = horizon, observation == "coordinates"
        self._noise = checks.number("noise", noise, low=0)
        self._distance_strength = checks.number("distance_strength", distance_strength)
        self._blur = checks.number("blur", blur, 0, 1)
        self._city = geography.read_city(city)
        self._drift = Drift.from_options(drift, drift_period, horizon)

        one_per_target = strengths
        if probabilities is not None:
            if strengths is not None or blur:
                raise ValueError("probabilities give the whole truth: drop strengths and blur")
            regions = _or(regions, checks.implied("probabilities", probabilities))
            one_per_target = checks.first("probabilities", probabilities)
        if targets is None and one_per_target is not None:
            option = "strengths" if probabilities is None else "each row of probabilities"
            targets = checks.implied(option, one_per_target, usual=list(DEFAULT_TARGETS))
        self._regions = geography.read_places("regions", _or(regions, 4), "region")
        if probabilities is None and (
            targets is None or (isinstance(targets, int) and targets == 3)
        ):
            targets = list(DEFAULT_TARGETS)
        self._targets = geography.read_places("targets", targets, "target")

        region_names, target_names = self._regions.names, self._targets.names
        shape = (len(region_names), len(target_names))
        checks.table_size("drift", self._drift.phases, *shape)
        self._shares = checks.shares("region_weights", region_weights, region_names)
        if strengths is not None:
            ordered = checks.in_order("strengths", strengths, target_names)
            strengths = checks.array("strengths", ordered, shape[1:])
        if probabilities is not None:
            rows = checks.in_order("probabilities", probabilities, region_names)
            rows = [checks.in_order("each row of probabilities", row, target_names) for row in rows]
            probabilities = checks.array("probabilities", rows, shape, 0, 1)
        self._strengths, self._probabilities = strengths, probabilities
        self._fits_default = (
            shape == (4, 3) and not blur and self._city == geography.CITIES["Pewter"]
        )
        super().__init__(**shared)

    def draw_world(self, rng: np.random.Generator) -> World:
        regions, targets = self._regions, self._targets
        count = len(targets.names)
        orders = self._drift.orders(rng, count)
        if self._probabilities is not None:
            return self._world(regions, targets, self._probabilities[:, orders].swapaxes(0, 1))

        # Every part is drawn, given or not, so that giving one leaves the others as they were.
        region_points = geography.scatter(rng, self._city, len(regions.names))
        target_points = geography.scatter(rng, self._city, count)
        strengths = rng.random(count)
        blur = rng.uniform(1 - self._blur, 1 + self._blur, (len(regions.names), count))
        if self._fits_default and not self.world_requested:
            region_points = np.array(DEFAULT_REGIONS)
            target_points = np.array(list(DEFAULT_TARGETS.values()))
            strengths = np.array(DEFAULT_STRENGTHS)
        regions = Places(regions.names, _or(regions.coordinates, region_points))
        targets = Places(targets.names, _or(targets.coordinates, target_points))
        distances = distances_km(regions.coordinates, targets.coordinates)
        pull = blur * (1 - self._distance_strength * distances / (distances.max() or 1))
        locations = _or(self._strengths, strengths)[orders][:, None] * pull
        means = chance_of_highest(locations.reshape(-1, count), self._noise)
        return self._world(regions, targets, means.reshape(locations.shape))

    def _world(self, regions: Places, targets: Places, means: Floats) -> World:
        if not self._shows_coordinates:
            problem = search_problem(regions, targets, self._horizon)
            return TableWorld(problem, means, shares=self._shares, drift=self._drift)
        if regions.coordinates is None:
            raise ValueError("observation='coordinates' needs the regions' coordinates")
        if len(np.unique(regions.coordinates, axis=0)) < len(regions.names):
            raise ValueError("observation='coordinates' needs each region at a place of its own")
        problem = Problem(
            Box(np.array([-90, -180]), np.array([90, 180]), dtype=np.float64),
            Discrete(len(targets.names)),
            self._horizon,
            action_names=targets.names,
            context_noun="region",
            action_noun="target",
            action_coordinates=targets.coordinates,
            exclusive=True,
        )
        arrivals = ByCoordinates(regions.names, regions.coordinates, self._shares)
        return TableWorld(problem, means, drift=self._drift, arrivals=arrivals)


def search_problem(regions: Places, targets: Places, horizon: int) -> Problem:
    return Problem(
        Discrete(len(regions.names)),
        Discrete(len(targets.names)),
        horizon,
        context_names=regions.names,
        action_names=targets.names,
        context_noun="region",
        action_noun="target",
        context_coordinates=regions.coordinates,
        action_coordinates=targets.coordinates,
        context_distances=distances_km(regions.coordinates, regions.coordinates),
        action_distances=distances_km(regions.coordinates, targets.coordinates),
        exclusive=True,
    )


def _or(given: Any, otherwise: Any) -> Any:
    return otherwise if given is None else given
