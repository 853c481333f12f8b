"""Mini-batch training in NumPy, to the program's bits, for Euclidean distances between values of ordinary size.

Training is in float32, and the order of each sum is part of the method. A missing value is NaN. The repairs that may
follow the final labelling are not here.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from kmeans_reference import lane_sum
from references import Array

GOLDEN = 0x9E3779B97F4A7C15
CELL = 256  # the most centroids in a cell
SEGMENT = 32  # so many of a cluster's rows are summed before they join its sum
NOTHING = np.iinfo("i8").max

# Weighted sums over a cluster's rows, in which earlier batches fade. A row's offset is taken along the cluster's axis.
# Its margin is what it would lose at its second nearest centroid, and the heir is that centroid for a recent row.
SUMS = ["mass", "margins", "heir_mass", "sizes", "squares", "cubes", "cost", "rounding"]
MOMENTS = np.dtype([*((name, "f4") for name in SUMS), ("inverse_axis_norm", "f4"), ("heir", "i4")])


def mix(x: int) -> int:
    """SplitMix64's finaliser."""
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


class Random:
    """A draw depends on the seed and its own index alone."""

    def __init__(self, seed: int) -> None:
        self.key = mix(seed + GOLDEN)

    def bits(self, index: int) -> int:
        return mix(mix(index * GOLDEN + self.key) ^ self.key)

    def stream(self, number: int) -> "Random":
        return Random(~self.bits(number))

    def below(self, index: int, bound: int) -> int:
        return (self.bits(index) << 64 | mix(self.bits(index))) * bound >> 128


class Schedule:
    """Which rows each step takes, and how much of the earlier batches it keeps."""

    def __init__(self, rows: int, columns: int, k: int, passes: float | None, random: Random) -> None:
        if passes is None:
            for_large = min(5, max(320_000 / math.sqrt(k), 1500) * k / rows)
            passes = max(for_large, min(20, 5e8 / (rows * (k + 64) * (columns + 16))))
        largest = max(min(32 * k, 2**20), 2 * k, 2**23 // (columns + 16))
        steps = clamp(passes * rows / k / 24, 100 if k <= 5000 else 120, 540 if columns <= 4 else 180)
        batch_rows = int(clamp(passes * rows / steps, 2 * k, largest))
        self.rows = rows
        self.per_pass = math.ceil(rows / batch_rows)
        self.steps = max(int(passes * self.per_pass + 0.5), 1)
        self.block = clamp(batch_rows // k // 8, 1, math.ceil(8192 / columns))
        self.stride = next(s for s in itertools.count(self.per_pass * 618 // 1000) if math.gcd(s, self.per_pass) == 1)
        strata = math.ceil(rows / (self.block * self.per_pass))
        self.starts = np.array([(random.bits(stratum) >> 2) % self.per_pass for stratum in range(strata)])

        rows_a_cluster = strata * self.block / k
        self.review_period = max(self.steps // (30 if k > 5000 else 25), 4)
        first = min(max(rows_a_cluster / (rows_a_cluster + 6), 32 / self.steps), 0.9)
        last = min(3.5 / self.steps, first)
        lefts = (1 - self.progress(step) for step in range(self.steps))
        self.memories = [1 - (last + (first - last) * (left * left * (3 - 2 * left))) for left in lefts]
        if self.steps >= 3 * self.per_pass:
            self._balance_last_pass()

    def _balance_last_pass(self) -> None:
        """Each batch gets the weight that brings what is left of its earlier visits up to one level."""
        first = self.steps - self.per_pass
        left_over = [0.0] * self.per_pass
        weight = 1.0
        for step in reversed(range(first)):
            if weight > 2**-20:
                left_over[(step - first) % self.per_pass] += weight
                weight *= self.memories[step]
        weights = [1, *(max(left_over) + 0.875 - old for old in left_over)]
        self.memories[first:] = [before / after for before, after in itertools.pairwise(weights)]

    def batch(self, number: int) -> Array:
        """One block from each stratum of `per_pass` blocks, so that a pass takes each row once."""
        blocks = np.arange(len(self.starts)) * self.per_pass + (number * self.stride + self.starts) % self.per_pass
        rows = (blocks[:, None] * self.block + np.arange(self.block)).ravel()
        return rows[rows < self.rows]

    def progress(self, step: int) -> float:
        return (step + 0.5) / self.steps

    def reviews(self, step: int) -> bool:
        return (step + 1) % self.review_period == 0 and step + 1 < self.steps


def clamp(value: Any, least: Any, most: Any) -> Any:
    return max(least, min(value, most))


def shares(count: int, parts: int) -> list[int]:
    return [-(-count * part // parts) for part in range(parts + 1)]


def choose_frame(rows: Array) -> tuple[Array, float]:
    """A centre, and a power of two that gives a typical row a length from 32 to 64."""

    def quantile(values: Array, fraction: float) -> float:
        values = np.sort(values[np.isfinite(values)])
        return float(values[int(fraction * len(values))])

    sample = rows[shares(len(rows), min(len(rows), clamp(2**15 // rows.shape[1], 7, 127)))[:-1]]
    center = np.array([quantile(column, 0.5) for column in sample.T])
    norms = np.cumsum((sample - center) ** 2, axis=1)[:, -1]
    return center, 2.0 ** (6 - math.frexp(math.sqrt(quantile(norms[norms != 0], 0.75)))[1])


@dataclass
class Codes:
    """Each vector is 8-bit integers times a step of its own, or if precise, itself times 1."""

    values: Array
    steps: Array
    is_precise: bool

    def __getitem__(self, chosen: Array) -> "Codes":
        return Codes(self.values[chosen], self.steps[chosen], self.is_precise)

    def vectors(self) -> Array:
        return self.steps[:, None] * self.values

    def norms(self) -> Array:
        return self.steps * self.steps * (self.values.astype("i8") ** 2).sum(axis=1).astype("f4")


def encode(vectors: Array, is_precise: bool) -> Codes:
    vectors = vectors.clip(-(2**24), 2**24)
    if is_precise:
        return Codes(vectors, np.ones(len(vectors), "f4"), True)
    steps = np.maximum(np.abs(vectors).max(axis=1) / 127, 2.0**-20)
    return Codes(np.rint(vectors * (1 / steps)[:, None]), steps, False)


def ranks(rows: Codes, centroids: Codes) -> Array:
    """The bits of the squared distances, without the sign that rounding may give them."""
    if rows.is_precise:
        distances = sum((a[:, None] - b) ** 2 for a, b in zip(rows.values.T, centroids.values.T, strict=True))
    else:
        products = (rows.values.astype("f8") @ centroids.values.T).astype("f4")  # exact until the cast
        distances = (rows.norms()[:, None] + centroids.norms()) - 2 * rows.steps[:, None] * (products * centroids.steps)
    return np.abs(distances).view("i4").astype("i8")


def in_cells(labels: Array, size: int = CELL) -> list[Array]:
    return [labels[first : first + size] for first in range(0, len(labels), size)]


def search(rows: Codes, centroids: Codes, cells: list[Array], probed: Array | None = None) -> tuple[Array, Array]:
    """Each row's two nearest centroids, and their squared distances less the last 8 bits.

    Ties go to the earlier place in a cell, and then to the earlier cell. `probed` says which cells each row meets.
    """
    best = np.full((len(rows.steps), 2), NOTHING)
    labels = np.full((len(cells), CELL), -1)
    by_class = not rows.is_precise and (probed is not None or len(cells) >= 8)
    for number, cell in enumerate(cells):
        labels[number, : len(cell)] = cell
        meeting = np.arange(len(best)) if probed is None else np.flatnonzero(probed[:, number])
        places = np.arange(len(cell))
        keys = (ranks(rows[meeting], centroids[cell]) & ~255 | places) << 32 | number
        if by_class:  # the second is then never of the best one's class
            classes = places // 64 * 8 + places % 8
            winners = keys.argmin(axis=1)[:, None]
            keys[(classes == classes[winners]) & (places != winners)] = NOTHING
        best[meeting] = np.partition(np.hstack([best[meeting], keys]), 1, axis=1)[:, :2]
    return labels[best & 0xFFFFFFFF, best >> 32 & 255], (best >> 32 & ~255).astype("i4").view("f4")


class Cells:
    """Up to 5,000 centroids fill the cells in order. More are grouped, and a row meets the groups nearest to it."""

    def __init__(self, centroids: Array, is_precise: bool, random: Random) -> None:
        k = len(centroids)
        self.is_precise = is_precise
        self.members = in_cells(np.arange(k))
        self.probes = 0 if k <= 5000 else clamp(int(math.sqrt(k) / 8), 16, 64)
        self.usual_count = max(k // 128, min(k // 8, 224))
        if self.probes:
            bounds = itertools.pairwise(shares(k, self.usual_count))
            self.means = centroids[[first + random.below(i, end - first) for i, (first, end) in enumerate(bounds)]]
            self._assign(centroids, np.arange(self.usual_count))
            for _ in range(3):
                self.regroup(centroids)

    def regroup(self, centroids: Array) -> None:
        """One of Lloyd's iterations on the centroids, without the smallest cells."""
        if self.probes:
            sizes = np.array([len(cell) for cell in self.members])
            largest = np.argsort(-sizes, kind="stable")[: self.usual_count * 9 // 8]
            self._assign(centroids, largest[sizes[largest] >= 4])

    def _assign(self, centroids: Array, staying: Array) -> None:
        labels = np.concatenate(self.members)
        means = encode(self.means, self.is_precise)
        homes = search(encode(centroids[labels], self.is_precise), means, in_cells(staying))[0][:, 0]
        self.members = []
        for group in (labels[homes == home] for home in np.unique(homes)):
            self.members += in_cells(group, math.ceil(len(group) / math.ceil(len(group) / CELL)))
        self.means = np.array([centroids[cell].cumsum(axis=0)[-1] / len(cell) for cell in self.members])

    def search(self, rows: Codes, centroids: Array) -> tuple[Array, Array]:
        probed = None
        if self.probes:
            order = np.argsort(ranks(rows, encode(self.means, self.is_precise)) >> 15, axis=1, kind="stable")
            probed = np.zeros(order.shape, bool)
            np.put_along_axis(probed, order[:, : self.probes], True, axis=1)
        return search(rows, encode(centroids, self.is_precise), self.members, probed)


def removal_prices(moments: Array) -> Array:
    """The margins, less what the heir would win back by moving toward the rows."""
    with np.errstate(invalid="ignore", divide="ignore"):
        factors = 1.1 * (1 - moments["heir_mass"] / (moments["mass"] + moments["mass"][moments["heir"]]))
    return np.where(moments["heir_mass"] > 0, np.minimum(factors, 1), 1) * moments["margins"]


def split_gains(moments: Array) -> Array:
    """What a cut across the axis saves: 2 / pi of the squares of a normal cluster, nearly all of a skewed one."""
    mass, sizes, squares, cubes = (moments[name].astype("f8") for name in ("mass", "sizes", "squares", "cubes"))
    with np.errstate(invalid="ignore", divide="ignore"):
        variance, shift = squares / mass, 0.5 * cubes / squares
        gains = np.maximum(squares * (1 - 0.363 * variance / (shift * shift + variance)), 0.95 * sizes * sizes / mass)
    return np.where((squares > 0) & (mass > 0) & (moments["inverse_axis_norm"] > 0), gains, 0)


def plan_relocations(moments: Array) -> list[tuple[int, int]]:
    """Pairs the clusters that gain most from a split with the centroids that cost least to remove."""
    most = len(moments) // 10 + 4
    prices, gains = removal_prices(moments), split_gains(moments).astype("f4")
    donors = np.argsort(-gains, kind="stable")[:most].tolist()
    removable: list[int] = []
    heirs = set()
    for label in np.argsort(prices, kind="stable")[:most].tolist():
        heir = moments["heir"][label] if moments["mass"][label] > 0 else None
        if label not in heirs and heir not in removable:  # a price holds only while the heir stays
            removable.append(label)
            heirs.add(heir)
    pairs = []
    moved: set[int] = set()
    for freed in removable:
        donor = next((label for label in donors if label not in moved), None)
        if donor is None or gains[donor] <= prices[freed]:
            break
        if freed not in moved and freed != donor:
            pairs.append((donor, freed))
            moved |= {donor, freed}
    return pairs


class Training:
    """Trains at least two centroids. `result` holds them in the input's units."""

    def __init__(
        self, data: Array, k: int, passes: float | None = None, weights: Array | None = None, seed: int = 0
    ) -> None:
        data = data.astype("f8")
        center, scale = choose_frame(data)
        self.rows = ((data - center) * scale).astype("f4")
        weights = np.ones(len(data)) if weights is None else weights / 2.0 ** math.frexp(weights.max())[1]
        self.weights = np.where(np.isnan(data).any(axis=1), 0, weights).astype("f4")
        self.random = Random(seed).stream(0)  # of the first restart
        self.schedule = Schedule(len(data), data.shape[1], k, passes, self.random.stream(0))
        self.is_precise = data.shape[1] <= 16
        self.relocations = 0
        self.switched_at: int | None = None

        self.centroids = self._first_centroids(k)
        self.axes = np.zeros_like(self.centroids)  # each cluster's direction of most variance
        self.moments = np.zeros(k, MOMENTS)
        self.cells = Cells(self.centroids, self.is_precise, self.random.stream(2))
        for step in range(self.schedule.steps):
            earlier = self.moments.copy()
            self._learn(*self._batch(step + 1), np.float32(self.schedule.memories[step]))
            if self.schedule.reviews(step):
                self._review(step, earlier)
        self.result = self.centroids.astype("f8") / scale + center

    def _batch(self, number: int) -> tuple[Codes, Array]:
        rows = self.schedule.batch(number)
        rows = rows[self.weights[rows] > 0]
        return encode(self.rows[rows], self.is_precise), self.weights[rows]

    def _first_centroids(self, k: int) -> Array:
        """A random row from each of k even shares of batch 0. Later batches make up for too few rows."""
        random = self.random.stream(1)
        centroids: list[Array] = []
        for number in range(self.schedule.per_pass):
            rows = self._batch(number)[0].vectors()
            count = min(k - len(centroids), len(rows))
            for i in range(count):
                first, end = i * len(rows) // count, (i + 1) * len(rows) // count
                centroids.append(rows[first + random.below(len(centroids), end - first)])
        return np.array(centroids)

    def _learn(self, rows: Codes, weights: Array, memory: np.float32) -> None:
        """Moves each centroid to the fading mean of its rows, and its axis by a step of power iteration."""
        two, distances = self.cells.search(rows, self.centroids)
        order = np.argsort(two[:, 0], kind="stable")
        rows, weights, (labels, seconds), distances = rows[order], weights[order], two[order].T, distances[order]
        met, firsts = np.unique(labels, return_index=True)
        places = np.arange(len(labels)) - np.searchsorted(labels, labels)  # among the rows of a cluster
        moments = self.moments

        def by_cluster(terms: Array) -> Array:
            table = np.zeros((len(moments), places.max() + 1, *terms.shape[1:]), "f4")
            table[labels, places] = terms
            return table

        def sum_in_order(terms: Array) -> Array:
            table = by_cluster(terms)[met]
            segments = np.split(table, range(SEGMENT, table.shape[1], SEGMENT), axis=1)
            return sum(segment.cumsum(axis=1)[:, -1] for segment in segments)

        residuals = rows.vectors() - self.centroids[labels]
        inverse_norms = moments["inverse_axis_norm"][labels]
        # Equal offsets give a cluster that has no axis the sum of its residuals for one.
        offsets = np.where(inverse_norms > 0, lane_sum(residuals * self.axes[labels]) * inverse_norms, 2.0**-20)
        pulls = weights[:, None] * residuals
        weight = sum_in_order(weights[:, None])
        share = 1 / (memory * moments["mass"][met, None] + weight)
        self.centroids[met] += share * sum_in_order(pulls)
        self.axes[met] += share * (sum_in_order(offsets[:, None] * pulls) - weight * self.axes[met])

        moments["heir"][met] = seconds[firsts]
        terms = {
            "mass": 1,
            "margins": distances[:, 1] - distances[:, 0],
            "heir_mass": (seconds == moments["heir"][labels]) & (places > 0),
            "sizes": np.abs(offsets),
            "squares": offsets * offsets,
            "cubes": offsets * offsets * offsets,
            "cost": distances[:, 0],
            "rounding": 0 if self.is_precise else np.float32(residuals.shape[1]) / 12 * rows.steps * rows.steps,
        }
        for name, term in terms.items():
            moments[name] = memory * moments[name] + lane_sum(by_cluster(weights * term))
        norms = np.sqrt(lane_sum((self.axes[met] / 256) ** 2))
        moments["inverse_axis_norm"][met] = np.divide(1 / 256, norms, out=np.zeros_like(norms), where=norms > 0)

    def _review(self, step: int, earlier: Array) -> None:
        """Goes by the moments from before the step."""
        if not self.is_precise and earlier["rounding"].sum(dtype="f8") > 0.005 * earlier["cost"].sum(dtype="f8"):
            self.is_precise, self.switched_at = True, step
            self.moments[:] = 0
            self.cells = Cells(self.centroids, True, self.random.stream(2))
            return
        if self.schedule.progress(step) < 0.8:
            gains = split_gains(earlier)
            for donor, freed in plan_relocations(earlier):
                self._split(donor, freed, earlier[donor], gains[donor])
        self.cells.regroup(self.centroids)

    def _split(self, donor: int, freed: int, whole: Array, gain: float) -> None:
        """The freed centroid takes the donor's far rows, or half of its rows if they have no skew."""
        mass, squares, cubes = float(whole["mass"]), float(whole["squares"]), float(whole["cubes"])
        shift = 0.5 * cubes / squares
        far = math.copysign(abs(shift) + math.sqrt(shift * shift + squares / mass), shift) * math.sqrt(gain / squares)
        near = -gain / mass / far
        far_share = near / (near - far)
        start, inverse_norm = self.centroids[donor].copy(), self.moments["inverse_axis_norm"][donor]
        self.axes[freed] = self.axes[donor]
        for label, sibling, offset, share in (donor, freed, near, 1 - far_share), (freed, donor, far, far_share):
            self.centroids[label] = start + np.float32(offset) * (self.axes[donor] * inverse_norm)
            part = {
                "mass": mass * share,
                "margins": gain / max(1 - share, 0.25),
                "squares": max(squares - gain, 0) * share,
                "cost": float(whole["cost"]) * share,
                "rounding": float(whole["rounding"]) * share,
            }
            self.moments[label] = (*(part.get(name, 0) for name in SUMS), inverse_norm, sibling)
        self.relocations += 1
