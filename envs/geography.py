"""Places on the globe: reading, drawing and measuring them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bandit_arena.core import checks
from bandit_arena.core.aliases import Floats

CITY_RADIUS_DEGREES = 0.5015
MAX_PLACES = 2_000
CITIES = {
    "Pewter": (32.7935, -96.7667),
    "Cerulean": (29.786, -95.3885),
    "Vermilion": (30.3005, -97.7522),
    "Saffron": (32.7817, -97.3474),
}


class Places(NamedTuple):
    names: tuple[str, ...]
    coordinates: Floats | None


def read_places(option: str, value: Any, noun: str) -> Places:
    """From a count, a list of names, a list of (latitude, longitude), or a dict of those."""
    listed = checks.is_list(value) or isinstance(value, Mapping)
    count = checks.whole_number(option, len(value) if listed else value, high=MAX_PLACES)
    if not listed or (checks.is_list(value) and all(isinstance(each, str) for each in value)):
        return Places(checks.names(option, value, noun), None)
    names = checks.names(option, value if isinstance(value, Mapping) else count, noun)
    points = value.values() if isinstance(value, Mapping) else value
    coordinates = [
        read_point(f"{option}, row {row} ({name})", point)
        for row, (name, point) in enumerate(zip(names, points, strict=True))
    ]
    return Places(names, np.array(coordinates))


def read_point(where: str, point: Any) -> tuple[float, float]:
    if not checks.is_list(point) or len(point) != 2:
        raise ValueError(f"{where}: expected (latitude, longitude), not {point!r}")
    latitude = checks.number(f"{where}: latitude", point[0])
    if abs(latitude) > 90:
        raise ValueError(
            f"{where}: latitude {latitude:g} is outside [-90, 90]. "
            "Are latitude and longitude swapped?"
        )
    return latitude, checks.number(f"{where}: longitude", point[1], -180, 180)


def read_city(city: Any) -> tuple[float, float]:
    if not isinstance(city, str):
        return read_point("city", city)
    if city.title() not in CITIES:
        raise ValueError(checks.unknown("city", city, CITIES))
    return CITIES[city.title()]


def scatter(rng: np.random.Generator, centre: tuple[float, float], count: int) -> Floats:
    """Points uniform in the city's disc of degrees."""
    radius = CITY_RADIUS_DEGREES * np.sqrt(rng.random(count))
    angle = 2 * np.pi * rng.random(count)
    latitude = np.clip(centre[0] + radius * np.sin(angle), -90, 90)
    longitude = (centre[1] + radius * np.cos(angle) + 180) % 360 - 180
    return np.column_stack([latitude, longitude])
