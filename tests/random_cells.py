"""Random reductions, with the values of each cell of the result picked out by NumPy."""

from dataclasses import dataclass

import numpy as np
from references import Array
from runner import Runner

TYPES = ["f2", "f4", "f4", "f8", "f8", "i1", "u2", "i4", "i8", "u8"]
KINDS = ["normal", "ties", "tails", "sorted", "rain", "two peaks", "bits"]
FILL = 99


def random_values(rng: np.random.Generator, size: int, dtype: str, kind: str) -> Array:
    """With "bits", floats include infinities and, in short arrays, NaN."""
    if kind == "bits":
        values = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype)
        return values if dtype[0] != "f" or size < 1000 else np.where(np.isnan(values), np.inf, values)
    normal = rng.standard_normal(size)
    values = {
        "normal": lambda: 30 * normal + rng.choice([0, 50]),
        "ties": lambda: np.round(normal) + 0.0,
        "tails": lambda: normal * 10.0 ** rng.uniform(-30, 30, size),
        "sorted": lambda: np.sort(1000 * normal),
        "rain": lambda: np.maximum(10 * normal - 3, 0),
        "two peaks": lambda: normal + 100 * (np.arange(size) % 2),
    }[kind]()
    with np.errstate(over="ignore"):
        if dtype[0] == "f":
            return values.astype(dtype)
    return np.clip(values, 0.99 * np.iinfo(dtype).min, 0.99 * np.iinfo(dtype).max).astype(dtype)


@dataclass
class Reduction:
    arguments: str  # the INPUT and the options that say how it is reduced
    data: Array  # as float64
    is_present: Array
    axes: tuple[int, ...]
    keys: Array | None  # one for each row, negative where missing

    @property
    def groups(self) -> Array:
        assert self.keys is not None
        return np.unique(self.keys[self.keys >= 0])

    @property
    def shape(self) -> tuple[int, ...]:
        kept = tuple(length for axis, length in enumerate(self.data.shape) if axis not in self.axes)
        return kept if self.keys is None else (len(self.groups), *kept)

    def by_cell(self, array: Array) -> list[Array]:
        """The entries of `array`, which has the data's shape, at the values of each cell."""
        cells = []
        for rows in [slice(None)] if self.keys is None else [self.keys == key for key in self.groups]:
            lines = [np.moveaxis(a[rows], self.axes, range(-len(self.axes), 0)) for a in (array, self.is_present)]
            count = int(np.prod(lines[0].shape[: -len(self.axes)]))
            cells += [line[keep] for line, keep in zip(*(a.reshape(count, -1) for a in lines), strict=True)]
        return cells


def random_reduction(shardrun: Runner, rng: np.random.Generator, size: int, most_cells: int = 300) -> Reduction:
    while True:
        shares = rng.dirichlet(np.ones(rng.integers(1, 5)))
        shape = tuple(max(int(size**share), 2) for share in shares)
        has_keys = rng.random() < 0.4
        axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.5 or (has_keys and axis == 0))
        groups = min(shape[0], int(rng.choice([2, 12, 200]))) if has_keys else 1
        if axes and groups * np.prod(shape) / np.prod([shape[axis] for axis in axes]) <= most_cells:
            break
    dtype = str(rng.choice(TYPES))
    data = random_values(rng, int(np.prod(shape)), dtype, str(rng.choice(KINDS))).reshape(shape).copy()
    has_missing = rng.random() < 0.4
    if has_missing:
        data[rng.random(shape) < rng.choice([0.01, 0.9])] = FILL
    chunks = tuple(int(rng.integers(length // 8, length + 1)) if length >= 16 else length for length in shape)
    source = shardrun.store(
        data,
        {"_FillValue": np.array(FILL, dtype)} if has_missing else {},
        **({"chunks": chunks, "compression": "lzf"} if rng.random() < 0.3 else {}),
    )
    arguments = f"{source} --axis={','.join(str(axis - len(shape)) for axis in axes)} --threads {rng.integers(1, 5)}"
    if rng.random() < 0.5:
        arguments += " --memory 16MiB --gpu-memory 16MiB"
    keys = None
    if has_keys:
        keys = (groups * rng.random(shape[0]) ** rng.choice([1, 6])).astype("i4") * 3
        keys[1:][rng.random(shape[0] - 1) < 0.05] = -1
        keys = np.sort(keys) if rng.random() < 0.3 else keys
        stored = shardrun.store(keys.reshape(-1, *[1] * (len(shape) - 1)), {"_FillValue": np.int32(-1)})
        arguments += f" --by {stored}"
    with np.errstate(invalid="ignore"):  # signalling NaNs
        return Reduction(arguments, data.astype("f8"), (data != FILL) | (not has_missing), axes, keys)
