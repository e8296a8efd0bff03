"""Distances on the globe."""

from typing import Any

import numpy as np

EARTH_RADIUS_KM = 6371.0088


def distance_km(north: Any, east: Any, to_north: Any, to_east: Any) -> Any:
    """The haversine formula, for degrees. It runs on numbers, on arrays and in compiled code."""
    start, end = np.radians(north), np.radians(to_north)
    across = np.sin((np.radians(to_east) - np.radians(east)) / 2) ** 2
    haversine = np.sin((end - start) / 2) ** 2 + np.cos(start) * np.cos(end) * across
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(np.abs(haversine), 1.0)))


def distances_km(origins: Any, destinations: Any) -> Any:
    """From each (latitude, longitude) to each other, or None without both sets of points."""
    if origins is None or destinations is None:
        return None
    return distance_km(*origins.T[:, :, None], *destinations.T)
