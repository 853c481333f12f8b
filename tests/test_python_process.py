"""The Python package as a guest in a process: threads, signals, forks, ranks and other packages."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from package import run_script, sr

# It would take days, and needs no memory.
ENDLESS = "shardrun.reduce(np.broadcast_to(np.arange(1000.0), (10**12, 1000)), device='cpu', **options)"


def test_an_import_loads_nothing_heavy_and_no_mpi():
    script = """
        import sys
        shardrun.reduce([1])
        print({"sklearn", "xarray", "torch", "mpi4py"} & sys.modules.keys(), "libmpi" in open("/proc/self/maps").read())
    """
    assert run_script(script) == "set() False\n"


def test_threads_call_at_once(shardrun):
    stored = f"{shardrun.folder}/{shardrun.store(np.arange(5000), chunks=(100,), compression='gzip')}"

    def total(count):
        x, rows = (stored, slice(count)) if count % 2 else (np.arange(count), None)
        return sr.reduce(x, rows=rows, device=shardrun.device)["sum"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(1, 5000, 51))) == [n * (n - 1) // 2 for n in range(1, 5000, 51)]


def test_a_long_call_leaves_the_gil_and_stops_at_a_signal_or_at_exit():
    script = f"""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def endless(**options):
            {ENDLESS}
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            endless()
        except KeyboardInterrupt:
            print(shardrun.reduce([1, 2])["sum"])
        threading.Thread(target=endless, daemon=True).start()
        time.sleep(0.05)
    """
    assert run_script(script) == "3\n"


def test_progress_may_call_the_package_and_stop_the_call():
    def show(text, fraction):
        raise LookupError(text, fraction, sr.reduce([1, 2])["sum"])

    with pytest.raises(LookupError) as raised:
        eval(ENDLESS, {"shardrun": sr, "np": np, "options": {"progress": show}})
    text, fraction, total = raised.value.args
    assert text.startswith("reduce") and 0 <= (fraction or 0) < 1 and total == 3


def test_messages_go_to_logging(caplog):
    sr.kmeans(np.ones((5, 2)), k=2)
    assert caplog.messages == ["1 of 2 clusters are in use"]


def test_a_fork_after_use():
    script = """
        import os, sys
        total = lambda: shardrun.reduce(np.ones(10**7, "u1"), threads=3, device="cpu")["sum"]
        total()
        if os.fork() == 0:
            sys.exit(print(total()))
        print(os.wait()[1], total())
    """
    assert run_script(script) == "10000000\n0 10000000\n"


def test_each_ranks_array_is_its_shard_and_errors_reach_all(shardrun):
    pytest.importorskip("mpi4py")
    script = f"""
        import sys
        sys.modules["sklearn"] = None  # which is slow to import
        shardrun.reduce([1])
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        on = dict(comm=comm, device="{shardrun.device}")
        whole = np.random.default_rng(0).integers(0, 99, (100, 3))
        rows = [slice(0, 70), slice(0, 0), slice(70, 100)][comm.rank]
        for bad, cause in [(None, "NoneType"), (np.ones((2, 3), "c8"), "complex"), (np.ones((2, 5)), "5")]:
            try:
                shardrun.reduce(bad if comm.rank == 2 else whole[rows], **on)
                comm.Abort(3)
            except ValueError as error:
                assert cause in str(error), error
        def refused(cause, function, *arguments, **options):
            try:
                function(*arguments, **options, comm=comm)
                comm.Abort(3)
            except ValueError as error:
                assert cause in str(error), error
        square, w = np.tile([0, 10], (2, 1)), np.array([1, 3])
        refused("fits both", shardrun.reduce, square, axis=1, weights=w)
        refused("fits both", shardrun.map, square, expr="x + w", let=dict(w=[1, 3]))
        refused("one shape", shardrun.add, square, w)
        if comm.rank == 0:
            np.save("pairs.npy", np.tile([0, 10], (6, 1)))
        comm.Barrier()
        refused("fits both", shardrun.reduce, "pairs.npy", axis=1, weights=w)
        for weights, mean in [(w[None, :], 7.5), (w[:, None], 5), (w + comm.rank, 5)]:
            assert shardrun.reduce(square, axis=1, weights=weights, stats="mean", **on)["mean"].tolist() == [mean] * 2
        refused("not fitted", shardrun.predict, square, model=shardrun.KMeans(2) if comm.rank == 1 else square)
        refused("path", shardrun.kmeans(square, k=1, weights=w, **on).save, None if comm.rank else "none.h5")
        assert (shardrun.reduce(whole[rows], axis=0, **on)["sum"] == whole.sum(0)).all()
        assert (shardrun.scan(whole[rows], axis=0, **on) == whole.cumsum(0)[rows]).all()
        cube = whole[:, :, None] * np.arange(4)
        assert (shardrun.scan(cube[rows], axis=1, **on) == cube.cumsum(1)[rows]).all()
        assert (shardrun.sos(cube[rows], axis=1, **on) == (cube**2).sum(1)[rows]).all()
        found = shardrun.reduce(cube[rows], axis=2, stats=["sum", "median"], **on)
        assert (found["sum"] == cube.sum(2)[rows]).all() and (found["median"] == np.median(cube, 2)[rows]).all()
        tall = np.tile(cube, (1, 30, 1))
        assert (shardrun.sos(tall[rows], axis=1, **on) == (tall**2).sum(1)[rows]).all()
        fit, alone = shardrun.KMeans(3, **on).fit(whole[rows]), shardrun.kmeans(whole, k=3)
        assert (fit.cluster_centers_ == alone["centroids"]).all() and (fit.labels_ == alone["labels"][rows]).all()
        if comm.rank == 2:
            fit.save("one.h5")
            model = shardrun.KMeans.load("one.h5")
            assert model.labels_ is None and (model.predict(whole) == alone["labels"]).all()
        fit.save("all.h5", comm=comm)
        assert (shardrun.load("all.h5")["labels"] == alone["labels"]).all()
        pair = comm.Split(comm.rank // 2)
        totals = comm.gather(int(shardrun.reduce([comm.rank + 1], comm=pair)["sum"]))
        pair.Free()
        if totals:
            print(totals)
    """
    assert run_script(script, ranks=3) == "[3, 3, 3]\n"


def test_ranks_must_agree_in_text_and_auxiliary_coordinates():
    pytest.importorskip("mpi4py")
    pytest.importorskip("xarray")
    script = """
        import xarray as xr
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        x = xr.DataArray([[1, 2]], {"t": [f"row {comm.rank}"], "s": ["a", "b"]})
        assert shardrun.reduce(x, axis=0, comm=comm)["sum"].to_series().to_dict() == {"a": 2, "b": 4}
        differing = [x.assign_coords(other=("s", each)) for each in ([1, comm.rank], ["p", str(comm.rank)])]
        for bad in (x.roll(s=comm.rank, roll_coords=True), *differing):
            assert shardrun.reduce(bad, axis=0, join="as-is", comm=comm)["sum"].size == 2
            try:
                shardrun.reduce(bad, axis=0, comm=comm)
            except ValueError as error:
                if comm.rank:
                    print("coordinate" in str(error))
    """
    assert run_script(script, ranks=2) == "True\n" * 3


def test_each_rank_keeps_the_coordinates_of_its_rows():
    for needed in ("mpi4py", "xarray", "netCDF4"):
        pytest.importorskip(needed)
    script = """
        import xarray as xr
        from mpi4py import MPI
        comm = MPI.COMM_WORLD
        values = np.arange(10.0).reshape(5, 2)
        whole = xr.DataArray(values, {"t": list("pqrst"), "lat": (("s", "t"), 10 * values.T)}, ("t", "s"))
        rows = [slice(0, 0), slice(0, 3), slice(3, 5)][comm.rank]
        result = shardrun.run("map", whole[rows], expr="x + lat", rows="1:", comm=comm)
        if comm.rank:
            xr.testing.assert_equal(result["map"], 11 * whole[max(rows.start, 1) : rows.stop])
        result.save("map.nc", comm=comm)
        if comm.rank == 0:
            xr.testing.assert_equal(xr.load_dataset("map.nc")["map"], 11 * whole[1:].transpose("t", "s"))
    """
    run_script(script, ranks=3)
