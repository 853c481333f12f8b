"""Checks across the ranks what the library cannot see in one rank's arrays."""

import hashlib
from collections.abc import Mapping, Sequence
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


def ambiguous_operands(data: Any, operands: Mapping[str, Any]) -> dict[str, bytes]:
    """Digests the operands that fit both the rows of this rank's shard and its last axes."""
    shape = tuple(getattr(data, "shape", ()))
    found = {}
    for name, operand in operands.items():
        own = tuple(getattr(operand, "shape", ()))
        fits_both = 0 < len(own) < len(shape) and own == shape[: len(own)] == shape[-len(own) :]
        if fits_both and not (_is_labelled(data) and _is_labelled(operand)):
            found[name] = _digest(operand.data if _is_labelled(operand) else operand)
    return found


def shared_labels(data: Any, labelled: Sequence[Any]) -> dict[tuple[int, str], bytes]:
    """Digests the coordinates that do not run along the rows. A shard without rows has no say."""
    return {
        (number, name): _digest(coordinate.values)
        for number, each in enumerate(labelled)
        for name, coordinate in other_coordinates(each).items()
        if each.size and set(coordinate.dims).isdisjoint((data if _is_labelled(data) else each).dims[:1])
    }


def require_agreement(comm: Any, ambiguous: dict[str, bytes], labels: dict[tuple[int, str], bytes]) -> None:
    """Collective. Every rank gets the same facts, and so raises the same error."""
    ranks = comm.allgather((ambiguous, labels))
    for name, digest in ambiguous.items():
        # Arrays that differ between the ranks can only be shards.
        if all(theirs.get(name) == digest for theirs, _ in ranks):
            raise ValueError(
                f"{name} fits both the rows of each rank's shard and its last axes; give it as many axes as the data, "
                "as in w[:, None] or w[None, :]"
            )
    first: dict[tuple[int, str], tuple[int, bytes]] = {}
    for rank, (_, theirs) in enumerate(ranks):
        for key, digest in theirs.items():
            if first.setdefault(key, (rank, digest))[1] != digest:
                raise ValueError(f"ranks {first[key][0]} and {rank} differ in their coordinate {key[1]!r}")
