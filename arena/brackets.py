"""The one way to name a task or an agent: a name, with literal options in brackets if any."""

import ast
import contextlib
import itertools
import json
import re
from collections.abc import Iterable
from typing import Any

_SPELLED_OUT = {"true": True, "false": False, "none": None}
_QUOTED = re.compile(
    r"""(?P<raw>\b[rR])?(?P<quote>['"])(?P<text>
        [A-Za-z]:\\(?!\\) (?:(?!(?P=quote)).)*  # From a drive, it may even end in a backslash.
        | (?:\\. | (?!(?P=quote))[^\\])*
    )(?P=quote)""",
    re.VERBOSE,
)
_LOOKS_LIKE_A_PATH = re.compile(r"^([A-Za-z]:|\.\.?|~)\\|\.[A-Za-z]\w{0,7}$")
_ESCAPE = re.compile(
    r"""\\([\\'"abfnrtv0-7]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{)"""
)


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """`"thompson(pooled=True)"` gives `("thompson", {"pooled": True})`. Nothing is evaluated."""
    text = text.strip()
    if "(" not in text or re.search(r"\.(py:[\w.]+|[a-z]+)$", text, re.IGNORECASE):
        return text, {}
    name, parsed = _split_call(text)
    if parsed.args:
        raise ValueError(f"options in {text!r} need names: write name(option=value)")
    options: dict[str, Any] = {}
    for keyword in parsed.keywords:
        if keyword.arg is None or keyword.arg in options:
            raise ValueError(f"each option in {text!r} must be named, and only once")
        options[keyword.arg] = _literal(keyword.arg, keyword.value)
    return name, options


def _split_call(text: str) -> tuple[str, ast.Call]:
    """A path may hold brackets too, so the options start at the first from which they parse."""
    for bracket in itertools.islice(re.finditer(r"\(", text), 10):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            options = _QUOTED.sub(_with_paths_as_typed, text[bracket.start() :])
            parsed = ast.parse(f"f{options}", mode="eval").body
            if isinstance(parsed, ast.Call) and isinstance(parsed.func, ast.Name):
                return text[: bracket.start()].strip(), parsed
    raise ValueError(f"cannot read the options in {text!r}: write name(option=value)")


def _with_paths_as_typed(quoted: re.Match[str]) -> str:
    """Backslashes are escapes, as `repr` writes them, unless this is a path as Windows does."""
    text = quoted["text"]
    has_single_backslash = "\\" in re.sub(
        r"""\\([\\'"]|x[01][0-9a-f]|u[0-9a-f]{4}|U[0-9a-f]{8})""", "", text
    )
    is_no_escape = "\\" in _ESCAPE.sub("", text)
    is_path = is_no_escape or (has_single_backslash and _LOOKS_LIKE_A_PATH.search(text))
    return repr(text) if is_path and not quoted["raw"] else quoted[0]


def _literal(option: str, node: ast.expr) -> Any:
    if isinstance(node, ast.Name):  # Shells eat quotes, so a bare word is that word.
        return _SPELLED_OUT.get(node.id.lower(), node.id)
    try:
        return ast.literal_eval(node)
    except ValueError, TypeError:
        raise ValueError(
            f"option {option} must be a literal such as 0.5, 'text' or [1, 2], "
            f"not {ast.unparse(node)}"
        ) from None


def with_options(label: str, options: dict[str, Any]) -> str:
    """`"linucb(ridge=2)"` and `{"alpha": 1}` give `"linucb(ridge=2, alpha=1)"`."""
    written = ", ".join(f"{name}={_plain(value)!r}" for name, value in options.items())
    if not re.search(r"=.*\)$", label):
        return f"{label.removesuffix('()')}({written})" if options else label
    return f"{label[:-1].rstrip(' ,')}, {written})" if options else label


def split_grid(words: Iterable[str]) -> dict[str, list[Any]]:
    """`["arms=2,8"]` gives `{"arms": [2, 8]}`."""
    grid: dict[str, list[Any]] = {}
    for word in words:
        name, _, values = (part.strip() for part in word.partition("="))
        try:
            listed: Any = ast.parse(f"[{values}]", mode="eval").body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            listed = None
        if not (name.isidentifier() and isinstance(listed, ast.List) and listed.elts):
            raise ValueError(f"cannot read {word!r}: write option=value,value as in arms=2,8,32")
        if name in grid:
            raise ValueError(f"the values of {name} are given twice")
        grid[name] = [_literal(name, each) for each in listed.elts]
    return grid


def as_recipe(name: str, options: dict[str, Any]) -> dict[str, Any] | None:
    """For a file. None if an option, such as a DataFrame, is not a plain value."""
    try:
        return json.loads(json.dumps({"name": name, "options": options}, default=_plain))
    except ValueError, TypeError:
        return None


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value
