"""Compares, across the ranks, the xarray coordinates that the library does not see."""

import hashlib
from collections.abc import Sequence
from typing import Any

from ._labelled import is_labelled, unseen_coordinates


def shared_labels(data: Any, labelled: Sequence[Any]) -> dict[tuple[int, str], bytes]:
    """Digests the coordinates that do not run along the rows. A shard without rows has no say."""
    return {
        (number, name): hashlib.sha256(repr(coordinate.values.tolist()).encode()).digest()
        for number, each in enumerate(labelled)
        for name, coordinate in unseen_coordinates(each).items()
        if each.size and set(coordinate.dims).isdisjoint((data if is_labelled(data) else each).dims[:1])
    }


def require_agreement(comm: Any, labels: dict[tuple[int, str], bytes]) -> None:
    """Collective. Every rank gets the same facts, and so raises the same error."""
    first: dict[tuple[int, str], tuple[int, bytes]] = {}
    for rank, theirs in enumerate(comm.allgather(labels)):
        for key, digest in theirs.items():
            if first.setdefault(key, (rank, digest))[1] != digest:
                raise ValueError(f"ranks {first[key][0]} and {rank} differ in their coordinate {key[1]!r}")
