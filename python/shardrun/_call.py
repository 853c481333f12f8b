"""One call of the library: its operands and options going in, and its results coming out."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._arrays import Kind, WrongType, as_numpy, column_names, is_array, is_instance, to_numpy, view_of
from ._core import Session
from ._labelled import as_labelled, labelled_view, require_same_auxiliaries
from ._options import TEXT_TYPES, options_of, text_of, unknown_keyword
from ._result import Result
from ._sessions import in_session, on_all_ranks
from ._shards import require_agreement, shared_labels


class _ProgressLine:
    """Redraws one line on a terminal or in a notebook."""

    def __init__(self) -> None:
        self._width = 0

    def __call__(self, text: str, fraction: float | None) -> None:
        print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(text)

    def erase(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)


class _Call:
    """The library's arguments. Results have the kind of the first array on a GPU, or else of the first input."""

    def __init__(self, operation: str, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        self.gpu = -1
        self.kind: Kind | None = None
        self._keywords = keywords
        self._labelled: list[Any] = []
        self._given: dict[str, Any] = {}
        self.inputs = [self._operand(f"input {number}", each) for number, each in enumerate(inputs, 1)]
        # A report takes longer than a sum of a small array, but not long beside files or a fit.
        self.reports = operation == "kmeans" or self.kind is None
        self.kind = self.kind or as_numpy
        gives_labels = bool(self._labelled)
        self.options: dict[str, Any] = {}
        known = options_of(operation)
        for keyword, value in keywords.items():
            if keyword not in known:
                raise unknown_keyword(keyword, operation, [*known, "comm", "progress"])
            if value is not None:
                self._add_option(keyword, *known[keyword], value)
        if len(self._labelled) > 1 and keywords.get("join") != "as-is":
            require_same_auxiliaries(self._labelled, "join='as-is' lines them up by position")
        if gives_labels:
            labels = [each.coords.to_dataset() for each in self._labelled]
            keeps_order = self.options.keys().isdisjoint(("expr", "rows", "columns"))
            self.kind = partial(as_labelled, labels, keeps_order, keywords.get("by"), self.kind)

    def labels_to_compare(self) -> dict[tuple[int, str], bytes]:
        """What `require_agreement` needs from this rank."""
        return shared_labels(
            self._given.get("input 1"), [] if self._keywords.get("join") == "as-is" else self._labelled
        )

    def _add_option(self, keyword: str, name: str, kind: str, value: Any) -> None:
        if kind == "bindings" and isinstance(value, Mapping):
            self.options.update(
                {f"{name}.{each}": self._operand(f"let[{each!r}]", operand) for each, operand in value.items()}
            )
        elif keyword == "model" and (isinstance(value, Result) or is_instance(value, "shardrun._kmeans", "KMeans")):
            self.options[name] = value._as_model()
        elif kind == "input":
            try:
                self.options[name] = self._operand(keyword, value)
            except WrongType as cause:
                raise WrongType(f"{keyword}: {cause}") from cause
        elif keyword == "where" and not isinstance(value, str):
            self.options.update({"where": "where_array", "let.where_array": self._operand(keyword, value)})
        else:
            self.options[name] = text_of(keyword, kind, value)
            self.reports |= keyword in ("json", "output") and bool(value)

    def _operand(self, name: str, value: Any) -> Any:
        if isinstance(value, TEXT_TYPES):
            return value
        if is_instance(value, "xarray", "DataArray"):
            view, kind = labelled_view(value, nan_is_missing=self._keywords.get("nan") is None)
            self._labelled.append(value)
        elif is_instance(value, "xarray", "Dataset"):
            raise WrongType("give one variable of a Dataset as the input, and any others in `let`")
        else:
            names = None if type(value) is np.ndarray else column_names(value)
            value = value if is_array(value) else to_numpy(value)
            view, kind = view_of(value)
            if names and name.startswith(("input", "init", "model")):
                view.set_labels(1, [each.encode(errors="surrogateescape") for each in names])
        self._given[name] = value
        if view.gpu > self.gpu:
            self.gpu, self.kind = view.gpu, kind
        elif self.kind is None:
            self.kind = kind
        return view


def call(operation: str, inputs: Sequence[Any], keywords: dict[str, Any]) -> Result:
    """Takes `comm` and `progress` out of the keywords. The rest are the operation's options."""
    comm, progress = keywords.pop("comm", None), keywords.pop("progress", None)
    if isinstance(comm, str):
        comm, keywords["collectives"] = None, comm
    if comm is None and not progress:  # the same as below, but for what a small call cannot afford
        made = _Call(operation, inputs, keywords)
        return _run(operation, made, None, None)
    with on_all_ranks(comm):
        is_sharded = comm is not None and comm.size > 1
        made = _Call(operation, inputs, keywords)
        labels = made.labels_to_compare() if is_sharded else {}
        if progress and progress is not True and not callable(progress):
            raise WrongType(f"progress must be True, False or a function, not {progress!r}")
    if is_sharded:
        require_agreement(comm, labels)
    line = _ProgressLine()
    try:
        return _run(operation, made, comm, line if progress is True else progress or None)
    finally:
        line.erase()


def _run(operation: str, made: _Call, comm: Any, progress: Any) -> Result:
    # Making a report is collective, so all the ranks make one whatever they were given.
    reports = made.reports or comm is not None
    result = in_session(comm, made.gpu, Session.run, operation, made.inputs, made.options, reports, progress)
    return Result(result, made.kind or as_numpy, "by" in made.options)
