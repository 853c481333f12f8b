"""One row of a benchmark: shardrun's time beside its peers', and the target that it should meet."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Timing:
    time: float | None  # None after a failure
    is_capped: bool = False  # the true time is longer
    error: str = ""


@dataclass
class Comparison:
    name: str
    unit: str
    time: float | None = None  # shardrun's; None after a failure
    peers: dict[str, Timing] = field(default_factory=dict)
    ceiling_share: float | None = None
    target: str = ""
    is_met: bool | None = None  # None without a target, or without its peer
    error: str = ""
    # If shardrun printed JSON: the most that a rank held, and what the first received from the ranks' combining.
    peak_bytes: int = 0
    combined_bytes: int = 0

    def speed_up(self, *peers: str) -> float | None:
        """Over the fastest of those peers that gave a time."""
        times = [time for name in peers if name in self.peers and (time := self.peers[name].time)]
        return min(times) / self.time if times and self.time else None

    def require(self, factor: float, label: str, *peers: str) -> None:
        speed_up = self.speed_up(*peers)
        self.target = f"{factor:g}x {label}"
        self.is_met = None if speed_up is None else speed_up >= factor

    def describe_peer(self, name: str) -> str:
        peer = self.peers[name]
        if peer.time is None:
            return f"failed: {peer.error}"
        over = "over " if peer.is_capped else ""
        return f"{over}{peer.time:.3g} {self.unit}, {over}{self.speed_up(name):.2f}x"

    def __str__(self) -> str:
        if self.time is None:
            return f"{self.name}: FAILED, {self.error}"
        line = f"{self.name}: {self.time:.3g} {self.unit}"
        if self.ceiling_share is not None:
            line += f", {self.ceiling_share:.0%} of the ceiling"
        if self.peak_bytes:
            line += f", {self.peak_bytes / 1e6:.0f} MB a rank"
        if self.combined_bytes:
            line += f", {self.combined_bytes / 1e6:.3g} MB combined"
        if self.target:
            verdict = {True: "met", False: "MISSED", None: "not judged"}[self.is_met]
            line += f"; target {self.target}: {verdict}"
        return "\n".join([line, *(f"    {name:22}{self.describe_peer(name)}" for name in self.peers)])
