"""Compares, across the ranks, the xarray coordinates that the library does not see."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import is_instance
from ._labelled import other_coordinates


def _digest(values: Any) -> bytes:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return hashlib.sha256(values.astype(np.float64).tobytes()).digest()
    return hashlib.sha256(repr(values.tolist() if hasattr(values, "tolist") else None).encode()).digest()


def _is_labelled(values: Any) -> bool:
    return is_instance(values, "xarray", "DataArray")


def shared_labels(data: Any, labelled: Sequence[Any]) -> dict[tuple[int, str], bytes]:
    """Digests the coordinates that do not run along the rows. A shard without rows has no say."""
    return {
        (number, name): _digest(coordinate.values)
        for number, each in enumerate(labelled)
        for name, coordinate in other_coordinates(each).items()
        if each.size and set(coordinate.dims).isdisjoint((data if _is_labelled(data) else each).dims[:1])
    }


def require_agreement(comm: Any, labels: dict[tuple[int, str], bytes]) -> None:
    """Collective. Every rank gets the same facts, and so raises the same error."""
    first: dict[tuple[int, str], tuple[int, bytes]] = {}
    for rank, theirs in enumerate(comm.allgather(labels)):
        for key, digest in theirs.items():
            if first.setdefault(key, (rank, digest))[1] != digest:
                raise ValueError(f"ranks {first[key][0]} and {rank} differ in their coordinate {key[1]!r}")
