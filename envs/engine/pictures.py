"""The "rgb_array" renderings. They show what an agent saw and did, never the truth."""

import textwrap
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from bandit_arena.core.designs import levels_of
from bandit_arena.core.problem import Problem

from .decision import Decision

WIDTH, HEIGHT, CAPTION_HEIGHT = 480, 368, 48
INK, FAINT, SUCCESS, FAILURE, ACCENT = "#1c2733", "#c8d0d8", "#1a7f4b", "#c0392b", "#2563a8"
_MOST_LABELS = 12


def advert(problem: Problem, last: Decision | None, caption: str) -> np.ndarray:
    """Levels that name a colour, a size or a style shape the button. Others become the copy."""
    image, pen = _canvas(caption)
    pen.rounded_rectangle((40, 20, WIDTH - 40, 300), radius=12, outline=FAINT, width=2)
    if last is None or problem.factors is None:
        return np.array(image)
    chosen = levels_of(last.action, problem.level_counts)
    colour, scale, style, copy = ACCENT, 1.0, "normal", []
    for (factor, levels), index in zip(problem.factors.items(), chosen, strict=True):
        word = levels[index].lower()
        if word in ImageColor.colormap:
            colour = word
        elif word in ("small", "medium", "large"):
            scale = {"small": 0.7, "medium": 1.0, "large": 1.4}[word]
        elif word in ("bold", "underline", "normal"):
            style = word
        else:
            copy.append(f"{factor}: {levels[index]}")
    text = textwrap.fill(", ".join(copy) or "Your next adventure awaits", 44, max_lines=6)
    pen.multiline_text((WIDTH / 2, 100), text, INK, _font(16), anchor="mm", align="center")

    x, y, half_width, half_height = WIDTH / 2, 225, 85 * scale, 26 * scale
    button = (x - half_width, y - half_height, x + half_width, y + half_height)
    pen.rounded_rectangle(button, radius=10 * scale, fill=colour, outline=INK)
    lettering = INK if ImageColor.getcolor(colour, "L") > 160 else "white"  # type: ignore[operator]
    label: dict[str, Any] = {"text": "Click here", "font": _font(round(22 * scale)), "anchor": "mm"}
    pen.text((x, y), fill=lettering, stroke_width=int(style == "bold"), **label)
    if style == "underline":
        left, _, right, bottom = pen.textbbox((x, y), **label)
        pen.line((left, bottom + 3, right, bottom + 3), lettering, width=2)
    return np.array(image)


def search_map(problem: Problem, last: Decision | None, caption: str) -> np.ndarray:
    """Regions as dots and targets as triangles, with a line for the last search."""
    image, pen = _canvas(caption)
    places = problem.context_coordinates
    if not problem.context_count:  # The only region that an agent knows of is the one that asked.
        places = np.reshape([] if last is None else last.observation, (-1, 2))
    regions, targets = np.split(_positions(problem, places), [-problem.action_count])
    if last is not None:
        asked = problem.context_index(last.observation) if problem.context_count else 0
        ends = (*regions[asked], *targets[last.action])
        pen.line(ends, SUCCESS if last.reward else FAILURE, width=3)
    for x, y in regions:
        pen.ellipse((x - 5, y - 5, x + 5, y + 5), fill=ACCENT)
    for x, y in targets:
        pen.regular_polygon((x, y, 8), 3, fill="#d98a00")
    if len(regions) + len(targets) <= _MOST_LABELS:
        names = [*(problem.context_names or [""] * len(regions)), *problem.action_names]
        for name, (x, y) in zip(names, [*regions, *targets], strict=True):
            pen.text((x, y + 14), " ".join(name.split()), INK, _font(12), anchor="mm")
    return np.array(image)


def row_of_actions(problem: Problem, last: Decision | None, caption: str) -> np.ndarray:
    image, pen = _canvas(caption)
    slots = min(problem.action_count, 100)
    edges = np.linspace(20, WIDTH - 20, slots + 1)
    chosen = None if last is None else last.action * slots // problem.action_count
    for slot in range(slots):
        colour = FAINT
        if last is not None and slot == chosen:
            colour = SUCCESS if last.reward > 0 else FAILURE
        pen.rectangle((edges[slot] + 1, 120, edges[slot + 1] - 1, 200), fill=colour)
    return np.array(image)


def _positions(problem: Problem, regions: np.ndarray | None) -> np.ndarray:
    """Pixel positions of the regions, then the targets: a map, or two columns without one."""
    room = np.array([WIDTH - 100, HEIGHT - CAPTION_HEIGHT - 60])
    if regions is None or problem.action_coordinates is None:
        sides = ((-0.35, problem.context_count), (0.35, problem.action_count))
        points = np.array([(x, (i + 0.5) / n - 0.5) for x, n in sides for i in range(n)]) * room
    else:
        north, east = np.vstack([regions, problem.action_coordinates]).T
        east = (east - east[0] + 180) % 360
        points = np.column_stack([east * np.cos(np.radians(north.mean())), -north])
        points -= (points.min(axis=0) + points.max(axis=0)) / 2
        points *= (room / np.maximum(np.ptp(points, axis=0), 1e-9)).min()
    return points + np.array([WIDTH, HEIGHT - CAPTION_HEIGHT]) / 2


def _canvas(caption: str) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    centre = (WIDTH / 2, HEIGHT - CAPTION_HEIGHT / 2)
    text = textwrap.fill(caption, 64, max_lines=2)
    pen.multiline_text(centre, text, INK, _font(14), anchor="mm", align="center")
    return image, pen


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
