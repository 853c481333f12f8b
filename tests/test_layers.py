"""The folders of the source depend on each other one way, and only the program's own folder acts on the process."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from runner import PROGRAM

CHECKOUT = Path(__file__).resolve().parents[1]
NM = os.environ.get("NM", "nm")

# Each folder may include itself, the folders that are named here, and whatever those may include.
BELOW = {
    "shardrun": [],  # include/shardrun/, the public headers
    "kernels": [],
    "core": ["kernels", "shardrun"],
    "storage": ["core"],
    "formats": ["storage"],
    "array": ["formats"],
    "comm": ["core"],
    "engine": ["array", "comm"],
    "report": ["array"],
    "ops": ["engine", "report"],
    "job": ["ops"],
    "api": ["ops"],
    "cli": ["job"],
}

PROCESS_CALLS = {
    "environment": "setenv putenv unsetenv clearenv setlocale",
    "signals": "signal sigaction sigprocmask pthread_sigmask kill raise alarm",
    "directory": "chdir fchdir umask",
    "children": "fork vfork clone posix_spawn posix_spawnp system popen execv execve execvp",
    "exit": "exit _exit _Exit quick_exit",
    "limits": "sched_setaffinity pthread_setaffinity_np setrlimit mallopt",
    "printing": "stdout stderr printf puts perror std::cout std::cerr std::clog",
    "MPI": "MPI_Init MPI_Init_thread MPI_Finalize MPI_Abort ompi_mpi_comm_world",
}


def includes() -> list[tuple[str, str]]:
    """Each file, named as an #include would name it, with each header that it includes."""
    found = []
    for root, folder in [("src", "."), ("include", "."), (".", "kernels")]:
        for path in (CHECKOUT / root / folder).rglob("*.[ch]*"):
            name = path.relative_to(CHECKOUT / root).as_posix()
            found += [(name, header) for header in re.findall(r'^#include [<"](.+?)[>"]', path.read_text(), re.M)]
    assert len(found) > 500
    return found


def folder_of(name: str) -> str:
    return name.split("/", maxsplit=1)[0]


def reach_of(folder: str) -> set[str]:
    return {folder}.union(*map(reach_of, BELOW[folder]))


def test_includes_point_down() -> None:
    upward = [
        (name, header)
        for name, header in includes()
        if "/" in header and folder_of(header) in BELOW and folder_of(header) not in reach_of(folder_of(name))
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("header", "owners"),
    [
        (r"hdf5\.h|H5.*\.h|formats/hdf5/hdf5\.hpp", ("formats/hdf5/",)),
        (r"mpi\.h|comm/communicator\.hpp", ("comm/", "cli/")),
    ],
)
def test_a_library_stays_behind_its_folder(header: str, owners: tuple[str, ...]) -> None:
    """Headers that include the library's header count as that header, however many steps lie between."""
    edges = includes()
    users = {name for name, included in edges if re.fullmatch(header, included)}
    while more := {name for name, included in edges if included in users} - users:
        users |= more
    assert users
    assert sorted(name for name in users if not name.startswith(owners)) == []


def test_the_public_headers_need_only_the_standard_library() -> None:
    headers = {header for name, header in includes() if folder_of(name) == "shardrun"}
    assert {header for header in headers if not re.fullmatch(r"[a-z_]+|shardrun/\w+\.hpp", header)} == set()


def undefined_symbols(*files: Path) -> set[str]:
    if not shutil.which(NM) or not all(file.exists() for file in files):
        pytest.skip("needs nm and the program's build folder")
    listing = subprocess.check_output([NM, "--undefined-only", "--demangle", *files], text=True)
    return set(re.findall(r"^ +U ([^@\n]+)", listing, re.M))


def test_the_library_leaves_the_process_alone() -> None:
    forbidden = set(" ".join(PROCESS_CALLS.values()).split())
    build = PROGRAM.parent
    called = undefined_symbols(build / "src/libshardrun_library.a", build / "kernels/libshardrun_kernels.a")
    assert "H5Fopen" in called
    assert called & forbidden == set()
    archive = (build / "src/libshardrun_library.a").read_bytes()  # Open MPI's symbols are looked up by their names
    assert [name for name in PROCESS_CALLS["MPI"].split() if f"{name}\0".encode() in archive] == []
    # With a path, this overload changes the directory.
    assert not [name for name in called if name.startswith("std::filesystem::current_path(std::filesystem")]
