"""Runs across hosts that reach each other by TCP, and share a folder whose names and sizes each of them caches."""

import json

import h5py
import hosts as namespaces
import numpy as np
import pytest
from checks import assert_equal
from hosts import NAMES
from running import HANG_SECONDS, wait_until

JOB = """
[defaults]
device = "cpu"
memory = "16MiB"
threads = 2

[[step]]
op = "import"
input = "weights.csv"
output = "weights.h5"

[[step]]
op = "add"
input = ["in.h5", "in.h5"]
output = "twice.h5"

[[step]]
op = "scan"
input = "twice.h5"
verify = true
output = "scan.h5"

[[step]]
op = "reduce"
input = "scan.h5"
axis = 0
stats = ["sum", "max"]
output = "reduce.h5"

[[step]]
op = "kmeans"
input = "weights.h5"
k = 3
output = "clusters.h5"

[[step]]
op = "predict"
input = "weights.h5"
model = "clusters.h5"
output = "labels.h5"
"""
OUTPUTS = ["weights.h5", "twice.h5", "scan.h5", "reduce.h5", "clusters.h5", "labels.h5"]


@pytest.fixture
def hosts(shardrun):
    if cause := namespaces.why_unavailable():
        pytest.skip(cause)
    with namespaces.started(shardrun.folder) as started:
        yield started


def write_inputs(shardrun, rng, rows):
    data = rng.integers(-99, 99, (rows, 7), "i4")
    shardrun.store(data, name="in.h5")
    np.savetxt(shardrun.folder / "weights.csv", rng.random((500, 2)), delimiter=",")
    (shardrun.folder / "job.toml").write_text(JOB)
    return data


def contents(folder):
    found = {}
    for name in OUTPUTS:
        with h5py.File(folder / name) as file:
            found[name] = {key: file[key][...].tobytes() for key in file}
    return found


def assert_bits_of_one_rank(shardrun, data):
    assert_equal(shardrun.read("scan.h5", "scan"), np.cumsum(2 * data, dtype="i8").reshape(data.shape))
    alone = shardrun.folder / "alone"
    alone.mkdir(exist_ok=True)
    for name in ("in.h5", "weights.csv", "job.toml"):
        (alone / name).write_bytes((shardrun.folder / name).read_bytes())
    shardrun.succeed("run alone/job.toml", device="")
    assert contents(shardrun.folder) == contents(alone)
    # FUSE hides a file that was replaced while it was open, until it hears that it is closed.
    wait_until(lambda: not any(name.startswith(".fuse_hidden") for name in shardrun.files()), "the last close")
    assert shardrun.files() == {*OUTPUTS, "in.h5", "weights.csv", "job.toml", "alone"}


def succeed(hosts, command, **settings):
    ended = hosts.run(command, **settings)
    assert ended.code == 0, ended.stderr
    return json.loads(ended.stdout)


@pytest.mark.parametrize("system", ["plain", "without locks", "NFS without locks"])
def test_a_job_gives_the_bits_of_one_rank(shardrun, hosts, faults, rng, system):
    env = {"plain": {}, "without locks": faults.no_locks, "NFS without locks": faults.nfs | faults.no_locks}[system]
    data = write_inputs(shardrun, rng, 50_003)
    assert [step["ranks"] for step in succeed(hosts, "run job.toml --json", env=env)["steps"]] == [3] * 6
    assert_bits_of_one_rank(shardrun, data)


def test_outputs_that_are_replaced_by_another_root_are_read_anew(shardrun, hosts, rng):
    write_inputs(shardrun, rng, 1_001)
    succeed(hosts, "run job.toml --json")
    assert all(step["skipped"] for step in succeed(hosts, "run job.toml --json", on=NAMES[::-1])["steps"])
    data = write_inputs(shardrun, rng, 20_011)
    succeed(hosts, "run job.toml --json", on=NAMES[::-1])
    assert_bits_of_one_rank(shardrun, data)


def test_a_cut_link_ends_the_job_and_it_continues_on_other_hosts(shardrun, hosts, faults, rng):
    data = write_inputs(shardrun, rng, 300_007)
    hold = faults.hold("twice.h5.checkpoint", 3)
    with hosts.start("run job.toml --checkpoint-every 0 --timeout 2", env=hold.settings) as mpirun:
        hold.await_arrival()
        hosts.cut("gamma")
        mpirun.wait(timeout=HANG_SECONDS)
        wait_until(lambda: "shardrun" not in hosts.processes().values(), "the job's last rank to go")
        # Open MPI 5's daemon outlives its ranks on a host that is cut off, and holds mpirun's output open.
        hosts.kill("prted")
        _, stderr = mpirun.communicate(timeout=HANG_SECONDS)
    assert mpirun.returncode != 0 and "rank 2 on gamma stopped responding" in stderr
    wait_until(lambda: set(hosts.processes().values()) == {"cat", "bindfs"}, "the job's last process to go")
    assert "twice.h5" not in shardrun.files()

    hosts.connect("gamma")
    steps = succeed(hosts, "run job.toml --json", on=("gamma", "beta"))["steps"]
    assert steps[0]["skipped"] and steps[1]["resumed"]
    assert_bits_of_one_rank(shardrun, data)


def test_a_host_does_not_overwrite_an_output_that_it_believes_absent(shardrun, hosts):
    source = shardrun.store([1, 2, 3])
    hosts.shell("beta", f"test ! -e {hosts.mount}/out.h5")
    succeed(hosts, f"scan {source} -o out.h5 --json", on=("alpha",))
    ended = hosts.run(f"sos {source} -o out.h5", on=("beta",))
    assert ended.code == 2 and "already exists" in ended.stderr
    assert shardrun.read("out.h5", "scan").tolist() == [1, 3, 6]


def test_a_second_run_on_another_host_never_mixes_with_the_first(shardrun, hosts, faults):
    """The locks of these mounts are each host's own, as under Lustre's localflock."""
    first, second = (shardrun.store(np.full(1_000_000, value)) for value in (1, 2))
    hold = faults.hold("out.h5.checkpoint", 3)
    options = "-o out.h5 --force --device cpu --memory 16MiB"
    with hosts.start(f"scan {first} {options} --checkpoint-every 0", ("alpha",), hold.settings) as overtaken:
        hold.await_arrival()
        succeed(hosts, f"scan {second} {options} --json", on=("beta",))
        hold.release()
        _, stderr = overtaken.communicate(timeout=HANG_SECONDS)
    assert overtaken.returncode == 1 and "another run" in stderr
    assert_equal(shardrun.read("out.h5", "scan"), 2 * np.arange(1, 1_000_001))


@pytest.mark.parametrize("is_nfs", [False, True])
def test_only_pages_that_hosts_share_on_nfs_are_locked(shardrun, hosts, faults, rng, tmp_path_factory, is_nfs):
    data = rng.integers(-99, 99, (300_007, 7))
    log = tmp_path_factory.mktemp("locks") / "log"
    env = faults.logging_locks(log) | (faults.nfs if is_nfs else {})
    succeed(hosts, f"scan {shardrun.store(data)} --axis 1 -o out.h5 --device cpu --memory 16MiB --json", env=env)
    assert_equal(shardrun.read("out.h5", "scan"), data.cumsum(1))
    locks = [(offset, length) for offset, length in np.loadtxt(log, int, ndmin=2) if offset < 2**62]  # not the claim
    assert all(length < 4096 for _, length in locks)
    # Each shard has two ends, and the draft a few bytes after its values.
    assert 0 < len(locks) <= 2 * len(NAMES) + 1 if is_nfs else not locks


def test_an_output_folder_that_is_not_shared_is_named(shardrun, hosts):
    (shardrun.folder / "local").mkdir()
    hosts.shell("beta", f"mount -t tmpfs none {hosts.mount}/local")
    ended = hosts.run(f"scan {shardrun.store([1, 2, 3])} -o local/out.h5 --device cpu --timeout 2")
    assert ended.code == 1 and len(ended.messages) == 1, ended.stderr
    assert "rank 1 on beta" in ended.messages[0] and "share the output's folder" in ended.messages[0]
    assert not any((shardrun.folder / "local").glob("*out.h5*"))
