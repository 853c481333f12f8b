"""Settings under which the program meets the faults of a cluster's file system; see faulty_file_system.c."""

import atexit
import errno
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from running import wait_until

Settings = dict[str, str]


def exports(settings: Settings) -> str:
    """The settings as the prelude of a rank."""
    return "export " + shlex.join(f"{name}={value}" for name, value in settings.items())


@dataclass
class Hold:
    settings: Settings
    flag: Path

    def await_arrival(self) -> None:
        wait_until(self.flag.exists, "the run to be held")

    def release(self) -> None:
        self.flag.unlink()


class Faults:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.holds = 0
        library = folder / "faulty_file_system.so"
        source = Path(__file__).with_name("faulty_file_system.c")
        subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self.none = {"LD_PRELOAD": str(library)}
        self.no_locks = self.none | {"FAULT_LOCK_ERROR": str(errno.ENOLCK)}
        self.nfs = self.none | {"FAULT_NFS": "1"}

    def failing_fallocate(self, error: int) -> Settings:
        return self.none | {"FAULT_FALLOCATE_ERROR": str(error)}

    def logging_locks(self, log: Path) -> Settings:
        """Each lock is a line with its offset and its length."""
        return self.none | {"FAULT_LOCK_LOG": str(log)}

    def hold(self, name: str, number: int = 1) -> Hold:
        """Holds a run just before a file takes `name`, which may be a glob, for the `number`th time."""
        return self._hold({"FAULT_HOLD_NAME": name}, number)

    def hold_write(self, number: int) -> Hold:
        """Holds a thread just before its rank's `number`th write of 4 KiB or more."""
        return self._hold({"FAULT_HOLD_WRITE": "4096"}, number)

    def _hold(self, where: Settings, number: int) -> Hold:
        self.holds += 1
        flag = self.folder / f"held{self.holds}"
        return Hold(self.none | where | {"FAULT_HOLD_NUMBER": str(number), "FAULT_HOLD_FLAG": str(flag)}, flag)


@functools.cache
def shared_faults() -> Faults:
    """For functions that are not given the fixture."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Faults(Path(folder))
