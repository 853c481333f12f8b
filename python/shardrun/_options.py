"""Spells Python's keywords as the commands' options. The library lists the options, and checks their values."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from . import _core
from ._arrays import WrongType

TEXT_TYPES = (str, bytes, os.PathLike)


@cache
def options_of(operation: str) -> dict[str, tuple[str, str]]:
    """Returns the name and the kind of each option by its keyword."""
    return {keyword_of(each.name): (each.name, each.kind) for each in _core.options_of(operation)}


def keyword_of(name: str) -> str:
    return "collectives" if name == "comm" else name.replace("-", "_")  # `comm` is the communicator


def unknown_keyword(keyword: str, callee: str, known: Iterable[str]) -> WrongType:
    from difflib import get_close_matches

    known = sorted(known)
    close = get_close_matches(keyword, known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
    return WrongType(f"{callee}() has no keyword {keyword!r}; {hint}")


def documentation_of(operation: str) -> str:
    lines = ["Options", "-------"]
    for each in _core.options_of(operation):
        default = f", default {each.fallback}" if each.fallback else ""
        lines.append(f"{keyword_of(each.name)} : {'bool' if each.kind == 'flag' else each.value_name}{default}")
        lines += textwrap.wrap(each.help, 100, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines)


def declare_keywords(function: Callable[..., Any], keywords: Iterable[str]) -> None:
    """Puts the keywords in the place of a function's `**options`, for `help`, completion and scikit-learn."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    others = [each for each in keywords if each not in signature.parameters]
    own += [inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY, default=None) for each in others]
    vars(function)["__signature__"] = signature.replace(parameters=own)


def _type_text(value: Any) -> str:
    try:
        return str(np.dtype(value).name)
    except TypeError:
        return str(value).removeprefix("torch.")


def _item_text(keyword: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, slice) and value.step in (None, 1):
        return ":".join("" if end is None else _item_text(keyword, end) for end in (value.start, value.stop))
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(int(value)) if isinstance(value, Integral) else repr(float(value))
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        return _item_text(keyword, value.item())
    raise WrongType(f"{keyword} cannot be {value!r}")


def text_of(keyword: str, kind: str, value: Any) -> Any:
    """Returns a value that is no array as it would be typed."""
    if kind == "type":
        return _type_text(value)
    if isinstance(value, TEXT_TYPES):
        return value
    if kind in ("flag", "boolean"):
        if not isinstance(value, bool | np.bool_):
            raise WrongType(f"{keyword} must be True or False, not {value!r}")
        return (("false", "true") if kind == "flag" else ("no", "yes"))[bool(value)]
    if keyword == "rows" and isinstance(value, range):
        value = slice(value.start, value.stop, value.step)
    elif keyword == "output" or (keyword == "rows" and not isinstance(value, slice)):
        raise WrongType(f"{keyword} must be {'a slice' if keyword == 'rows' else 'a path'}, not {value!r}")
    if isinstance(value, Iterable) and not isinstance(value, Mapping) and getattr(value, "ndim", 1) == 1:
        return (":" if kind == "range" else ",").join([_item_text(keyword, item) for item in value])
    return _item_text(keyword, value)
