"""Writes inputs, starts the program and reads back what it produced."""

import itertools
import json
import os
import re
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from references import Array

PROGRAM = Path(os.environ.get("SHARDRUN", Path(__file__).parents[1] / "build" / "shardrun")).absolute()
READS_PARQUET = any(
    (PROGRAM.parent / folder / "libshardrun_parquet.so").exists() for folder in ("parquet", "../lib/shardrun")
)
WRAPPER = shlex.split(os.environ.get("SHARDRUN_WRAPPER", ""))
SANITIZED = "SHARDRUN_SANITIZED" in os.environ  # a sanitizer takes memory, and terabytes of address space
TIMEOUT_SECONDS = 600 if WRAPPER or SANITIZED else 120

MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]
MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",  # with the next line, skips the search for network hardware
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",  # containers often forbid it
    "OMPI_MCA_odls_base_sigkill_timeout": "0",  # else a non-zero exit takes two more seconds
    "OMPI_MCA_orte_execute_quiet": "1",  # Open MPI 5 refuses --quiet
    "OMPI_MCA_plm_rsh_agent": "false",  # all ranks are local, so ssh need not be installed
    "OMPI_MCA_mpi_yield_when_idle": "1",  # ranks may outnumber cores
}


@dataclass
class Output:
    """The data sets of one output file, the fill values that they declare, and what the run printed."""

    data: dict[str, Array]
    fill_values: dict[str, Array]
    attributes: dict[str, Any]
    report: dict[str, Any]
    stderr: str

    def __getitem__(self, name: str) -> Array:
        return self.data[name]

    @property
    def result(self) -> Any:
        return self.report.get("result")


class Runner:
    """Runs command lines in one folder. Keyword settings are those of `launch`."""

    def __init__(self, folder: Path, device: str) -> None:
        self.folder = folder
        self.device = device
        self._serial = itertools.count()

    def store(self, data: Any, attributes: dict[str, Any] | None = None, name: str = "", **layout: Any) -> str:
        """Writes `data` to a new file and returns the INPUT that names it."""
        name = name or f"input{next(self._serial)}.h5"
        with h5py.File(self.folder / name, "w") as file:
            file.create_dataset("data", data=data, **layout).attrs.update(attributes or {})
        return f"{name}:/data"

    def launch(
        self,
        command: str,
        ranks: int = 1,
        device: str | None = None,
        env: dict[str, str] | None = None,
        separate_nccl_hosts: bool = False,
    ) -> subprocess.CompletedProcess[str]:
        """One rank runs bare, several under mpirun. An empty `device` passes no --device."""
        device = self.device if device is None else device
        wrapper = WRAPPER if device == self.device else []  # compute-sanitizer fails a run that never uses the GPU
        words = [*wrapper, str(PROGRAM), *shlex.split(command), *(["--device", device] if device else [])]
        if separate_nccl_hosts:
            # NCCL accepts several ranks on one GPU only if it believes that they are on different hosts.
            loopback = ["NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1"]
            each = [[":", "-np", "1", "env", *loopback, f"NCCL_HOSTID=rank{rank}", *words] for rank in range(ranks)]
            words = MPIRUN + list(itertools.chain(*each))[1:]
        elif ranks > 1:
            words = [*MPIRUN, "-np", str(ranks), *words]
        # Concurrent mpiruns race to create and remove a common session folder.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return _execute(words, self.folder, {**os.environ, **MPI_SETTINGS, "TMPDIR": scratch, **(env or {})})

    def succeed(self, command: str, **settings: Any) -> subprocess.CompletedProcess[str]:
        process = self.launch(command, **settings)
        assert process.returncode == 0, _describe(process)
        return process

    def report(self, command: str, **settings: Any) -> dict[str, Any]:
        """The JSON object of a run that succeeds."""
        return _parse_report(self.succeed(f"{command} --json", **settings).stdout)

    def run(self, command: str, **settings: Any) -> Output:
        """Adds --json and an output, and checks that the run leaves that file and no other."""
        before = self.files()
        process = self.succeed(f"{command} --json -o output.h5", **settings)
        assert self.files() == before | {"output.h5"}, f"the folder holds {self.files()}"
        with h5py.File(self.folder / "output.h5") as file:
            output = Output(
                data={name: file[name][...] for name in file},
                fill_values={name: file[name].attrs["_FillValue"] for name in file if "_FillValue" in file[name].attrs},
                attributes=dict(file.attrs),
                report=_parse_report(process.stdout),
                stderr=process.stderr,
            )
        (self.folder / "output.h5").unlink()
        return output

    def refuse(self, command: str, *phrases: str, codes: tuple[int, ...] = (2,), **settings: Any) -> None:
        """Checks that a run fails with one message that holds all `phrases`, and leaves no file behind."""
        before = self.files()
        process = self.launch(command, **settings)
        assert process.returncode in codes, _describe(process)
        messages = messages_in(process.stderr)
        notices = 1 if self.device == "gpu" and settings.get("ranks", 1) > 1 else 0  # that ranks share a GPU
        assert 1 <= len(set(messages)) == len(messages) <= 1 + notices, _describe(process)
        for phrase in phrases:
            # "row 7" must not match "row 70".
            assert re.search(rf"{re.escape(phrase)}(?!\d)", process.stderr), f"no {phrase!r} in {_describe(process)}"
        assert self.files() == before, f"the folder holds {self.files()}"

    def read(self, file_name: str, name: str, selection: Any = ...) -> Array:
        with h5py.File(self.folder / file_name) as file:
            return np.asarray(file[name][selection])

    def files(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()}


def messages_in(stderr: str) -> list[str]:
    """The program's lines, without the launcher's or the progress of a slow run."""
    return re.findall(r"(?m)^shardrun: (?!.*(?:so far|left)$).*$", stderr)


def _execute(words: list[str], folder: Path, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    pipe = subprocess.PIPE
    with subprocess.Popen(words, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
        try:
            stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike a kill, this lets mpirun end its ranks
            try:
                process.wait(timeout=10)
            finally:
                process.kill()
            raise
    return subprocess.CompletedProcess(words, process.returncode, stdout.decode(), stderr.decode(errors="replace"))


def _describe(process: subprocess.CompletedProcess[str]) -> str:
    return f"{shlex.join(process.args)}\nexit code {process.returncode}\n{process.stderr}{process.stdout[:4000]}"


def _parse_report(stdout: str) -> dict[str, Any]:
    def reject(constant: str) -> None:
        raise AssertionError(f"a bare {constant} is not JSON")

    if WRAPPER:  # compute-sanitizer writes to standard output too
        stdout = re.sub(r"(?m)^==.*$", "", stdout)
    report: dict[str, Any] = json.loads(stdout, parse_constant=reject)
    return report
