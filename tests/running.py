"""A run in the background, whose ranks a test can find and signal."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner import MPI_SETTINGS, MPIRUN, PROGRAM, Runner, messages_in

HANG_SECONDS = 60
ONE_GPU = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}

# Each rank notes its process id, runs the test's own shell code, and becomes the program.
RANK_SCRIPT = (
    'rank=${{OMPI_COMM_WORLD_RANK:-0}}; echo $$ >"$TMPDIR/$$"; mv "$TMPDIR/$$" "$TMPDIR/rank$rank"\n{}\nexec "$@"'
)
# NCCL accepts several ranks on one GPU only if it believes that they are on different hosts.
SEPARATE_NCCL_HOSTS = "export NCCL_HOSTID=rank$rank NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1"


def wait_until(condition: Callable[[], object], what: str) -> None:
    end = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < end, f"waited {HANG_SECONDS} s for {what}"
        time.sleep(0.002)


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str

    @property
    def messages(self) -> list[str]:
        """The program's lines, without the launcher's, progress, or the notice that ranks share a GPU."""
        return [line for line in messages_in(self.stderr) if "share a" not in line]


@dataclass
class Running:
    process: subprocess.Popen[bytes]
    ranks: int
    scratch: Path

    def pid(self, rank: int) -> int:
        note = self.scratch / f"rank{rank}"
        wait_until(note.exists, f"rank {rank} to start")
        return int(note.read_text())

    def status(self, rank: int, field: str) -> str:
        """A field of the rank's status in /proc. Empty once it has exited."""
        try:
            lines = Path(f"/proc/{self.pid(rank)}/status").read_text().splitlines()
        except (FileNotFoundError, ProcessLookupError):
            return ""
        fields = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
        return "" if fields["State"].startswith("Z") and fields["Threads"] == "1" else fields[field]

    def is_alive(self, rank: int) -> bool:
        return bool(self.status(rank, "State"))

    def has_signal(self, rank: int, field: str, number: signal.Signals) -> bool:
        """Whether the rank catches it, for the field SigCgt, or has yet to take it, for ShdPnd."""
        return bool(int(self.status(rank, field) or "0", 16) >> (number - 1) & 1)

    def await_handlers(self, rank: int) -> None:
        """Until the program has been loaded, any signal kills it."""
        wait_until(
            lambda: self.has_signal(rank, "SigCgt", signal.SIGUSR1) or not self.is_alive(rank),
            f"rank {rank} to catch signals",
        )

    def send(self, number: signal.Signals, *ranks: int) -> None:
        for rank in ranks:
            with contextlib.suppress(ProcessLookupError):
                if self.is_alive(rank):
                    os.kill(self.pid(rank), number)

    def deliver(self, number: signal.Signals, rank: int) -> None:
        """Sends a signal, and waits until the rank has taken it or died of it."""
        self.send(number, rank)
        wait_until(lambda: not self.has_signal(rank, "ShdPnd", number), f"rank {rank} to take {number.name}")

    def suspend(self, *ranks: int) -> None:
        self.send(signal.SIGSTOP, *ranks)
        wait_until(lambda: all(self.status(rank, "State")[:1] in ("T", "Z", "") for rank in ranks), "the ranks to stop")

    def started_ranks(self) -> list[int]:
        return [rank for rank in range(self.ranks) if (self.scratch / f"rank{rank}").exists()]

    def end(self) -> Ended:
        """Waits for the run, and checks that no rank outlives it."""
        wait_until(lambda: self.process.poll() is not None or len(self.started_ranks()) == self.ranks, "the ranks")
        wait_until(lambda: not any(map(self.is_alive, self.started_ranks())), "the last rank to go")
        try:
            stdout, stderr = self.process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            stdout, stderr = self.process.communicate()
        code = self.process.returncode
        if self.ranks > 1 and code < 0:
            # Open MPI 4.1's mpirun may crash or hang in its own teardown if a rank died while connecting to it.
            warnings.warn(f"mpirun ended by signal {-code} after its ranks had gone", stacklevel=2)
            code = 1
        # Open MPI 5 ends its own messages with a null byte, which would begin the program's next line.
        return Ended(code, stdout.decode(), stderr.decode(errors="replace").replace("\0", ""))


@contextlib.contextmanager
def start(shardrun: Runner, command: str, ranks: int = 1, prelude: str = "", nccl: bool = False) -> Iterator[Running]:
    """One rank runs bare, several under mpirun. `prelude` is shell code that may use $rank."""
    script = RANK_SCRIPT.format(f"{SEPARATE_NCCL_HOSTS}\n{prelude}" if nccl else prelude)
    launcher = [*MPIRUN, "-np", str(ranks)] if ranks > 1 else []
    words = [*launcher, "sh", "-c", script, "sh", str(PROGRAM), *shlex.split(command)]
    pipe = subprocess.PIPE
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        env = {**os.environ, **MPI_SETTINGS, **(ONE_GPU if nccl else {}), "TMPDIR": scratch}
        with subprocess.Popen(
            words, cwd=shardrun.folder, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        ) as process:
            running = Running(process, ranks, Path(scratch))
            try:
                yield running
            finally:
                if process.returncode is None:
                    running.send(signal.SIGKILL, *running.started_ranks())
                    process.kill()
