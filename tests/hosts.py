"""Several hosts on one machine, each with its own name, its own network and a caching mount of one shared folder.

The namespaces have no names, and their network leads nowhere. They end with the last process in them.
"""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runner import MPI_SETTINGS, MPIRUN, PROGRAM, TIMEOUT_SECONDS
from running import Ended

NAMES = ("alpha", "beta", "gamma")
ADDRESSES = {name: f"192.0.2.{number}" for number, name in enumerate(NAMES, 1)}
NAMESPACES = ["--net", "--uts", "--mount", "--ipc"]
# As on NFS, a host remembers that a name was absent, and how large a file was. Here it never forgets within a test.
CACHING = "negative_timeout=600,entry_timeout=600,attr_timeout=600"


def why_unavailable() -> str:
    if os.geteuid() != 0 or not all(map(shutil.which, ("bindfs", "ip", "nsenter"))):
        return "needs root, bindfs and iproute2"
    with tempfile.TemporaryDirectory() as folder:
        script = 'ip link add type veth && ip link add type bridge && bindfs /etc "$0" && umount "$0"'
        tried = subprocess.run(["unshare", *NAMESPACES, "sh", "-c", script, folder], capture_output=True, text=True)
    return "" if tried.returncode == 0 else f"needs namespaces, veth and FUSE: {tried.stderr.strip()}"


class Hosts:
    """`server` is the shared folder itself, which every host has mounted on `mount`."""

    def __init__(self, server: Path, scratch: Path, holders: dict[str, int]) -> None:
        self.server, self.scratch, self.holders = server, scratch, holders
        self.mount = scratch / "mount"
        self.networks = {os.readlink(f"/proc/{holder}/ns/net") for holder in holders.values()}

    def set_up(self) -> None:
        self.mount.mkdir()
        table = self.scratch / "hosts"
        table.write_text("127.0.0.1 localhost\n" + "".join(f"{ADDRESSES[name]} {name}\n" for name in NAMES))
        self.shell(NAMES[0], "ip link add switch up type bridge")
        for name in NAMES:
            self.shell(NAMES[0], f"ip link add to-{name} up type veth peer name wire netns {self.holders[name]}")
            self.connect(name)
            self.shell(
                name,
                f"""echo {name} >/proc/sys/kernel/hostname; mount --bind {shlex.quote(str(table))} /etc/hosts
                ip link set lo up; ip address add {ADDRESSES[name]}/24 dev wire; ip link set wire up
                bindfs -o {CACHING} {shlex.join(map(str, (self.server, self.mount)))}""",
            )
        cases = "".join(f"{name}) enter='{' '.join(self.entering(name))}';;\n" for name in NAMES)
        (self.scratch / "ssh-stand-in").write_text(
            f'#!/bin/sh\ncase $1 in\n{cases}esac\nshift\nexec $enter sh -c "$*"\n'
        )
        (self.scratch / "ssh-stand-in").chmod(0o755)

    def entering(self, name: str) -> list[str]:
        return ["nsenter", *NAMESPACES, "--target", str(self.holders[name])]

    def shell(self, name: str, script: str) -> None:
        subprocess.run([*self.entering(name), "sh", "-ec", script], check=True)

    def connect(self, name: str) -> None:
        self.shell(NAMES[0], f"ip link set to-{name} master switch")

    def cut(self, name: str) -> None:
        """The host's packets are dropped, and nothing tells it so."""
        self.shell(NAMES[0], f"ip link set to-{name} nomaster")

    @contextlib.contextmanager
    def start(
        self, command: str, on: tuple[str, ...] = NAMES, env: dict[str, str] | None = None
    ) -> Iterator[subprocess.Popen[str]]:
        """Runs a rank on each host in `on`, with mpirun on the first."""
        network = {"btl": "self,tcp", "btl_tcp_if_include": "wire", "oob_tcp_if_include": "wire", "routed": "direct"}
        settings = MPI_SETTINGS | {f"OMPI_MCA_{name}": value for name, value in network.items()}
        for agent in ("OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"):
            settings[agent] = str(self.scratch / "ssh-stand-in")
        ranks = ["env", *(f"{name}={value}" for name, value in (env or {}).items()), str(PROGRAM)]
        launcher = [*MPIRUN, "--host", ",".join(on), "-np", str(len(on))] if len(on) > 1 else []
        words = [*self.entering(on[0]), "env", "-C", str(self.mount), *launcher, *ranks, *shlex.split(command)]
        environment = os.environ | settings | {"TMPDIR": tempfile.mkdtemp(dir=self.scratch)}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            words, env=environment, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, command: str, on: tuple[str, ...] = NAMES, env: dict[str, str] | None = None) -> Ended:
        with self.start(command, on, env) as process:
            stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        return Ended(process.returncode, stdout, stderr)

    def processes(self) -> dict[int, str]:
        """The names of all that run on the hosts."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns" / "net") in self.networks:
                    found[int(entry.name)] = (entry / "comm").read_text().strip()
        return found

    def kill(self, named: str | None = None) -> None:
        """Kills the hosts' processes of that name, or all of them."""
        for process, name in self.processes().items():
            if named in (None, name):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)


@contextlib.contextmanager
def started(server: Path) -> Iterator[Hosts]:
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        holders = {}
        for name in NAMES:
            words = ["unshare", *NAMESPACES, "sh", "-c", "echo; exec cat"]
            holder = stack.enter_context(subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert holder.stdout and holder.stdout.readline(), "the namespaces were not made"
            holders[name] = holder.pid
        hosts = Hosts(server, scratch, holders)
        try:
            hosts.set_up()
            yield hosts
        finally:
            hosts.kill()
