"""`KMeans` is an estimator of scikit-learn, and its model is the file of the command."""

import pickle

import h5py
import numpy as np
import pytest
from checks import assert_equal
from package import run_script, sr


@pytest.fixture
def rows(rng):
    return (rng.standard_normal((200, 3)) + 5 * rng.integers(1, 4, (200, 1))) * [1, 10, 100]


def test_scikit_learns_checks():
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    # The start is random, so repeating a row is not the same as weighting it. scikit-learn's own KMeans declares this.
    expected = {"check_sample_weight_equivalence_on_dense_data": "the start depends on the rows' positions"}
    outcomes = checks.check_estimator(sr.KMeans(2), expected_failed_checks=expected, on_skip=None, on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in outcomes if each["status"] == "failed"] == []
    assert {"check_clustering", "check_transformer_general"} <= {each["check_name"] for each in outcomes}


def test_a_search_over_a_pipeline(rows):
    pytest.importorskip("sklearn")
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), sr.KMeans(passes=1)).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 3], "kmeans__restarts": [2]}, cv=2).fit(rows)
    assert list(search.transform(rows).columns) == ["kmeans0", "kmeans1", "kmeans2"]
    assert search.best_estimator_[-1].result_["method"] == "minibatch"


def test_it_works_without_scikit_learn():
    script = """
        import pickle, sys
        sys.modules["sklearn"] = None
        model = pickle.loads(pickle.dumps(shardrun.KMeans(2, init=[[0], [9]]).fit([[0], [2], [9]])))
        print(model.cluster_centers_.ravel(), model.predict([[7]]), model.transform([[7]]), model.score([[7]]))
    """
    assert run_script(script) == "[1. 9.] [1] [[6. 2.]] -4.0\n"


@pytest.mark.parametrize(
    ("typed", "parameters"),
    [("", {}), ("--metric cosine", {"metric": "cosine"}), ("--standardize", {"standardize": True})],
)
def test_the_model_is_the_commands(shardrun, rows, rng, typed, parameters):
    weights, stored = rng.random(len(rows)), shardrun.store(rows)
    shardrun.succeed(
        f"kmeans {stored} -k 4 --seed 5 --restarts 2 --weights {shardrun.store(weights)} {typed} -o theirs.h5"
    )
    model = sr.KMeans(4, random_state=5, n_init=2, device=shardrun.device, **parameters).fit(
        rows, sample_weight=weights
    )
    model.save(shardrun.folder / "ours.h5")
    with h5py.File(shardrun.folder / "ours.h5") as ours, h5py.File(shardrun.folder / "theirs.h5") as theirs:
        assert list(ours) == list(theirs) and ours.attrs["result"] == theirs.attrs["result"]
        for name in theirs:
            assert_equal(ours[name][...], theirs[name][...], name)
    expected = shardrun.run(f"predict {stored} --model ours.h5")
    for each in (model, pickle.loads(pickle.dumps(model)), sr.KMeans.load(shardrun.folder / "theirs.h5")):
        assert (each.inertia_, each.metric) == (model.inertia_, model.metric)
        assert_equal(each.predict(rows), expected["labels"])
        assert_equal(each.labels_, expected["labels"])
        assert_equal(each.transform(rows).min(1), expected["distances"])
        assert each.score(rows, sample_weight=weights) == -model.inertia_


def test_distances_and_assigned_centroids(rows):
    model = sr.KMeans(3).fit(rows)
    for centroids in (model.cluster_centers_, rows[:3]):
        model.cluster_centers_ = centroids
        distances = np.linalg.norm(rows[:, None] - centroids, axis=2)
        np.testing.assert_allclose(model.transform(rows), distances, rtol=1e-14)
        assert model.predict(rows, top=2).tolist() == distances.argsort(1)[:, :2].tolist()


def test_centroids_cannot_change_behind_the_models_back(rows, tmp_path):
    fitted, assigned = sr.KMeans(3).fit(rows), sr.KMeans(3).fit(rows)
    assigned.cluster_centers_ = given = rows[:3].copy()
    for model in (fitted, assigned, pickle.loads(pickle.dumps(fitted))):
        nearest = np.linalg.norm(rows[:, None] - model.cluster_centers_, axis=2).argmin(1).tolist()
        assert model.predict(rows).tolist() == nearest
        given += 1000 * (model is assigned)
        with pytest.raises(ValueError, match="read-only"):
            model.cluster_centers_[0] = 0
        model.save(tmp_path / "m.h5")
        assert model.predict(rows).tolist() == sr.predict(rows, model=tmp_path / "m.h5")["labels"].tolist() == nearest


def test_columns_in_another_order_are_refused(rows):
    table = pytest.importorskip("pandas").DataFrame(rows, columns=["a", "b", "c"])
    model = sr.KMeans(3).fit(table)
    assert_equal(model.predict(table), model.labels_)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["c", "b", "a"]])


def test_mistakes(shardrun, rows):
    with pytest.raises(TypeError, match="did you mean 'passes'"):
        sr.KMeans(pases=2)
    with pytest.raises(ValueError, match="random_state and seed"):
        sr.KMeans(random_state=1, seed=2).fit(rows)
    with pytest.raises(ValueError, match="not fitted"):
        sr.KMeans().save(shardrun.folder / "model.h5")
    with pytest.raises(ValueError):
        sr.KMeans.load(shardrun.folder / shardrun.store(rows).split(":")[0])


@pytest.mark.parametrize(
    "options",
    [
        {"expr": "x * x"},
        {"columns": [2, 0]},
        {"expr": "x * a + b", "let": {"a": "a.npy", "b": "b.npy"}},
        {"axis": 0},
        {"transpose": True},
    ],
)
@pytest.mark.parametrize("given_to", ["constructor", "fit"])
def test_a_model_reads_rows_as_its_fit_did(options, given_to, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", [100, -10, 0])
    np.save("b.npy", [0, 900, 0])
    model = sr.KMeans(2, **options).fit(rows) if given_to == "constructor" else sr.KMeans(2).fit(rows, **options)
    model.save(tmp_path / "m.h5")
    assert_equal(sr.predict(rows, model="m.h5", **options)["labels"], model.labels_)
    if "expr" in options:
        with pytest.raises(ValueError, match="was fitted on the values of"):
            sr.predict(rows, model="m.h5")
    for each in (model, sr.KMeans.load(tmp_path / "m.h5")):
        assert_equal(each.set_params(expr="0 * x").predict(rows), model.labels_)
    with pytest.raises(ValueError, match="to write a file"):
        model.predict(rows, output=tmp_path / "labels.h5")


@pytest.fixture
def grid(rng):
    xr = pytest.importorskip("xarray")
    return xr.DataArray(
        rng.standard_normal((20, 3, 3)), {"time": np.arange(20), "lat": [-30.0, 0, 30], "lon": [0.0, 90, 180]}, name="t"
    )


def test_the_score_weights_the_rows_as_the_fit_does(grid, rng, tmp_path):
    grid.to_netcdf(tmp_path / "t.nc")
    given, by_latitude = grid[0].drop_vars("time") ** 2, np.cos(np.radians(grid.lat.values)).repeat(3)
    model = sr.KMeans(2, axis="time").fit(grid)
    squares = ((grid.values.reshape(20, 9).T[:, None] - model.cluster_centers_.values) ** 2).sum(2).min(1)
    for X in (grid, f"{tmp_path}/t.nc:/t"):
        assert model.score(X, sample_weight=given) == pytest.approx(-squares @ given.values.ravel(), rel=1e-13)
        assert model.score(X, sample_weight="cos(radians(lat))") == pytest.approx(-squares @ by_latitude, rel=1e-13)
        with pytest.raises(ValueError, match="lat"):
            model.score(X, sample_weight=given.sortby("lat", ascending=False))
    values = rng.standard_normal((300, 1))
    model = sr.KMeans(2).fit(values)
    squares = ((values - model.cluster_centers_.T) ** 2).min(1)
    for count in (5, 300):  # a few rows meet every centroid, and many go through a filter
        found = model.score(values, sample_weight="abs(x)", rows=slice(count))
        assert found == pytest.approx(-squares[:count] @ abs(values[:count, 0]), rel=1e-13)


def test_bare_centroids_must_have_the_features_of_the_data(rows):
    xr, pd = pytest.importorskip("xarray"), pytest.importorskip("pandas")
    labelled, table = xr.DataArray(rows, {"band": [1, 2, 3]}, ("row", "band")), pd.DataFrame(rows, columns=[*"abc"])
    for X, reversed_start in ((labelled, labelled[:2, ::-1]), (table, table.iloc[:2, ::-1])):
        assert np.asarray(sr.predict(X, model=X[:2])["labels"])[:2].tolist() == [0, 1]
        with pytest.raises(ValueError, match="must agree"):
            sr.predict(X, model=reversed_start)
        with pytest.raises(ValueError, match="the data and --init must agree"):
            sr.kmeans(X, k=2, init=reversed_start)
        sr.kmeans(X, k=2, init=reversed_start, join="as-is")


def test_a_saved_model_knows_its_columns(rows, tmp_path):
    table = pytest.importorskip("pandas").DataFrame(rows, columns=[*"abc"])
    model = sr.KMeans(3).fit(table)
    model.save(tmp_path / "m.h5")
    for predict in (sr.KMeans.load(tmp_path / "m.h5").predict, lambda X: sr.predict(X, model=model)["labels"]):
        assert_equal(predict(table), model.labels_)
        assert_equal(predict(rows), model.labels_)
        with pytest.raises(ValueError, match="order of their features' names"):
            predict(table[[*"cba"]])


def test_a_loaded_model_finds_the_same_axes(grid, tmp_path):
    model = sr.KMeans(2, axis="time").fit(grid)
    model.save(tmp_path / "m.h5")
    for each in (model, sr.KMeans.load(tmp_path / "m.h5")):
        for X in (grid.transpose("lat", "lon", "time"), grid.values):
            assert_equal(np.asarray(each.predict(X)), model.labels_.values)
    cube = grid.values[:3]
    model = sr.KMeans(2, axis=-1).fit(cube.reshape(9, 3))
    model.save(tmp_path / "m.h5")
    assert_equal(sr.KMeans.load(tmp_path / "m.h5").predict(cube), model.labels_.reshape(3, 3))


def test_the_cosine_needs_centroids_of_unit_length(rng):
    wide = rng.standard_normal((4, 20_000))
    model = sr.KMeans(2, metric="cosine").fit(wide)
    model.cluster_centers_ = (wide[:2] / np.linalg.norm(wide[:2], axis=1)[:, None]).astype("f2")
    assert model.predict(wide[:2]).tolist() == [0, 1]
    for factor in (0, 1.01, 1e200):
        model.cluster_centers_ = wide[:2] / np.linalg.norm(wide[:2], axis=1)[:, None] * [[1], [factor]]
        with pytest.raises(ValueError, match="row 1 of .* is not of unit length"):
            model.predict(wide)


@pytest.mark.parametrize("from_file", [False, True])
def test_assigned_centroids_are_saved_without_what_described_the_old_ones(grid, from_file, tmp_path):
    grid.to_netcdf(tmp_path / "t.nc")
    model = sr.KMeans(3).fit(f"{tmp_path}/t.nc:/t" if from_file else grid)
    model.cluster_centers_ = grid.values[[1, 0]].reshape(2, 9)
    model.save(tmp_path / "m.h5")
    with h5py.File(tmp_path / "m.h5") as file:
        assert_equal(file["centroid_fields"][...], grid.values[[1, 0]])
        assert "labels" not in file and "sizes" not in file
    assert sr.KMeans.load(tmp_path / "m.h5").predict(grid[:2]).values.tolist() == [1, 0]


def test_saving_never_replaces_an_input(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", rows)
    (tmp_path / "list.txt").write_text("rows.npy\n")
    model = sr.KMeans(3).fit("@list.txt")
    monkeypatch.chdir(tmp_path.parent)
    for name in ("rows.npy", "list.txt"):
        with pytest.raises(ValueError, match="would replace the input"):
            model.save(tmp_path / name)
    assert_equal(np.load(tmp_path / "rows.npy"), rows)
    model.save(tmp_path / "m.h5")
    assert sr.load(tmp_path / "m.h5").attributes["input_rows"] == [len(rows)]


def test_a_subclass_has_its_own_parameters(rows):
    base = pytest.importorskip("sklearn.base")

    class Spherical(sr.KMeans):
        def __init__(self, n_clusters=3, note=""):
            super().__init__(n_clusters, metric="cosine")
            self.note = note

    model = base.clone(Spherical().set_params(n_clusters=2, note="kept")).fit(rows)
    assert model.get_params() == {"n_clusters": 2, "note": "kept"}
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), [1, 1])


def test_copies_keep_the_communicator_and_ranks_save_one_file():
    pytest.importorskip("mpi4py"), pytest.importorskip("sklearn")
    script = """
        import copy, os, sklearn
        from mpi4py import MPI
        comm = MPI.COMM_WORLD.Dup()
        model = shardrun.KMeans(1, comm=comm)
        for twin in (copy.copy(model), copy.deepcopy(model), sklearn.clone(model)):
            assert twin.fit([[4.0 * comm.rank]]).cluster_centers_.tolist() == [[2]]
        try:
            twin.save(f"{comm.rank}.h5", comm=comm)
        except ValueError as error:
            assert "another path" in str(error) and not any("h5" in name for name in os.listdir())
        else:
            raise AssertionError("it was saved")
    """
    run_script(script, ranks=2)
