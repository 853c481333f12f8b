"""k-means as an estimator in the manner of scikit-learn."""

import copy
import inspect
import os
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._arrays import column_names, for_pickling, is_array, is_instance, is_masked, to_numpy
from ._call import call
from ._core import KmeansModel
from ._labelled import is_labelled
from ._operations import load
from ._options import TEXT_TYPES, declare_keywords, documentation_of, options_of, unknown_keyword
from ._result import OF_ROWS, Result, bare
from ._sessions import on_all_ranks
from ._tables import gives_arrays, names_an_axis, reading_options, rows_of

if TYPE_CHECKING:
    _Estimator = object
    NotFittedError = ValueError
else:
    try:
        from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
        from sklearn.exceptions import NotFittedError

        class _Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
            pass

    except ImportError:
        _Estimator = object

        class NotFittedError(ValueError, AttributeError):
            pass


# scikit-learn's names for options of kmeans.
_OPTION_NAMES = {"n_clusters": "k", "n_init": "restarts", "random_state": "seed"}
# The options that describe one input or output, and so belong to a call and not to the estimator.
_OF_ONE_CALL = {"k", "weights", "rows", "output", "force", "json"}
_OTHER_OPTIONS = options_of("kmeans").keys() - _OF_ONE_CALL
# The options that make the table. A prediction takes them from the fit.
_OF_TABLE = {"expr", "where", "let", "columns", "missing", "transpose", "raw", "axis", "nan"}
# With a communicator among them, one rank could not label its rows without the others.
_OF_PREDICT = (options_of("predict").keys() & _OTHER_OPTIONS | {"progress"}) - {"collectives"} - _OF_TABLE


def _edits_of(centroids: Any) -> int:
    """PyTorch has no read-only tensors, but counts the changes to each."""
    return centroids._version if is_instance(centroids, "torch", "Tensor") and not centroids.is_inference() else 0


def _seed_of(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return random_state.randint(2**31)
    return random_state.integers(2**63) if isinstance(random_state, np.random.Generator) else random_state


class KMeans(_Estimator):
    """Exact k-means. Every label is the nearest centroid in float64, and a fit has the same bits on any machine.

    It is an estimator of scikit-learn if that is installed, and works without it. ``X`` is an array of rows, a path or
    the text of an INPUT. Each method also takes options for that call alone, such as ``progress=True``.

    Parameters
    ----------
    n_clusters : int, or a list of which the best is kept
    metric : "euclidean" or "cosine"
    init : "k-means++", "random", "first", or the starting centroids
    n_init : int
        How many starts to try. The lowest inertia is kept.
    max_iter, tol : int, float
        When Lloyd's iterations end. ``tol`` is a fraction of the labels. Giving either, or ``init``, chooses that
        method; otherwise large data is clustered by mini-batches.
    random_state : int, or a generator of NumPy
        None stands for the seed 0, so a fit is always repeatable.
    comm : mpi4py.MPI.Intracomm
        Fits on all these ranks. Each gives its shard of the rows, and gets all the centroids and its own labels.
    progress : bool or callable
    **options
        Any other option of kmeans, such as ``method``, ``passes``, ``standardize`` or ``device``.

    Attributes
    ----------
    cluster_centers_ : float64 array of n_clusters by features, of the kind of ``X`` and on its device
        A NumPy array is read-only here. To change the centroids, assign a new array.
    labels_ : int32 array, with -1 for a row that was left out
    inertia_ : float
    n_iter_ : int
        Lloyd's iterations, or the steps of mini-batches.
    n_features_in_ : int
    result_ : Result
        All that kmeans gave, with its report.
    """

    __module__ = "shardrun"
    __doc__ = f"{inspect.cleandoc(__doc__ or '')}\n\n{documentation_of('kmeans')}"

    def __init__(
        self,
        n_clusters: Any = 8,
        *,
        metric: str = "euclidean",
        init: Any = None,
        n_init: int | str = "auto",
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: Any = None,
        comm: Any = None,
        progress: Any = False,
        **options: Any,
    ) -> None:
        vars(self).update(dict.fromkeys(_OTHER_OPTIONS))
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.comm = comm
        self.progress = progress
        self.set_params(**options)

    declare_keywords(__init__, sorted(_OTHER_OPTIONS))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns the arguments of the constructor."""
        offered = _parameters_of(type(self))
        return {name: value for name, value in vars(self).items() if name in offered}

    def set_params(self, **params: Any) -> Self:
        """Changes arguments of the constructor, for the next fit."""
        known = _PARAMETERS | _parameters_of(type(self))
        for name in params.keys() - known:
            raise unknown_keyword(name, "KMeans", known)
        vars(self).update(params)
        return self

    def fit(self, X: Any, y: object = None, sample_weight: Any = None, **options: Any) -> Self:
        """Clusters the rows of ``X``. ``sample_weight`` has one weight for each row, and ``y`` is ignored."""
        with on_all_ranks(options.get("comm", self.comm)):
            rows = rows_of(X)
            # The arrays of one call belong to its rows.
            lasting = self._own_parameters() | {
                name: each for name, each in options.items() if not gives_arrays(name, each)
            }
            options = {**self._fit_options(), "weights": sample_weight, **options}
            if options.get("output") is not None:
                raise ValueError("fit keeps its results in memory; call save() to write them")
        self._adopt(call("kmeans", (rows,), options), lasting)
        if names := column_names(X):
            self.feature_names_in_ = np.array(names, object)
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None, **options: Any) -> Any:
        """Fits, and returns ``labels_``."""
        return self.fit(X, sample_weight=sample_weight, **options).labels_

    def fit_transform(self, X: Any, y: object = None, sample_weight: Any = None, **options: Any) -> Any:
        """Fits, and returns the distances of `transform`."""
        self.fit(X, sample_weight=sample_weight, **options)
        shared = {"comm", *options_of("predict"), "progress"} - {"weights"}
        return self.transform(X, **{name: options[name] for name in options.keys() & shared})

    def predict(self, X: Any, **options: Any) -> Any:
        """Returns each row's nearest centroid, or with ``top`` that many of the nearest."""
        return self._label(X, options)["labels"]

    def transform(self, X: Any, **options: Any) -> Any:
        """Returns the distance from each row to each centroid, in float64."""
        return self._label(X, {"all_distances": True, **options})["distances"]

    def score(self, X: Any, y: object = None, sample_weight: Any = None, **options: Any) -> float:
        """Returns the opposite of the inertia of ``X``: its rows' weighted, squared distances to their centroids."""
        squares = self._label(X, {"squared": True, "weights": sample_weight, **options})["distances"]
        summing = {"stats": "sum", "nan": "skip", "comm": options.get("comm")}
        return -float(call("reduce", (squares,), summing)["sum"])

    def save(self, path: str | os.PathLike[str], *, force: bool = True, comm: Any = None) -> None:
        """Writes the file that the command kmeans writes.

        After a fit on several ranks, either all call this with ``comm``, or one does and leaves out the labels.
        """
        with on_all_ranks(comm):
            result = self._current_result()
        if comm is None:
            for name in filter(result._is_shard, OF_ROWS & result.keys()):
                del result[name]
        result.save(path, force=force, comm=comm)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a model that `save` or the command kmeans wrote, with options such as ``expr`` and ``columns``."""
        result = load(path)
        if "centroids" not in result:
            raise ValueError(f"{path} is no output of kmeans, since it has no centroids")
        model = cls(len(result["centroids"]), metric=result.attributes.get("metric", "euclidean"))
        if "offset" in result:
            model.set_params(standardize=True)
        model.set_params(**reading_options(result))._adopt(result, model._own_parameters())
        return model

    def _own_parameters(self) -> dict[str, Any]:
        """Those of this class, whichever of them a subclass offers."""
        return {name: vars(self)[name] for name in _PARAMETERS}

    def _fit_options(self) -> dict[str, Any]:
        options = self._own_parameters()
        options["random_state"] = _seed_of(self.random_state)
        if not isinstance(self.n_init, Integral) and self.n_init == "auto":
            options["n_init"] = None
        if isinstance(self.init, str) and self.init == "k-means++":
            options["init"] = None  # as it is scikit-learn's default, it should not choose the method
        for name, option in _OPTION_NAMES.items():
            value = options.pop(name)
            if value is not None and options.get(option) is not None:
                raise ValueError(f"{name} and {option} mean the same, so give only one of them")
            if value is not None:
                options[option] = value
        return options

    def _adopt(self, result: Result, options: Mapping[str, Any]) -> None:
        figures = result.report["result"]
        vars(self).pop("feature_names_in_", None)
        self.result_ = result
        self._table_options = {name: options[name] for name in _OF_TABLE if options[name] is not None}
        self._centroids = result["centroids"]
        self._are_assigned = False
        self.labels_ = result.get("labels")
        self.inertia_ = float(figures["inertia"])
        self.n_iter_ = int(figures.get("steps", figures["iterations"]))
        self.n_features_in_ = int(np.prod(self.cluster_centers_.shape[1:]))
        # Making the library's model copies the centroids, which a fit alone should not pay for.
        self._prepared: list[Any] = []

    @property
    def cluster_centers_(self) -> Any:
        """The centroids. The library keeps a copy, which could not follow changes in place without slowing predict."""
        values = self._centroids if is_masked(self._centroids) else bare(self._centroids)
        if isinstance(values, np.ndarray):
            values.flags.writeable = False
        return self._centroids

    @cluster_centers_.setter
    def cluster_centers_(self, centroids: Any) -> None:
        centroids = centroids if is_array(centroids) else to_numpy(centroids)
        is_numpy = isinstance(bare(centroids), np.ndarray)
        self._centroids = centroids.copy() if is_numpy else call("map", (centroids,), {"expr": "x1"})["map"]
        self._are_assigned = True
        self._prepared = []

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _require_fit(self) -> None:
        if "result_" not in vars(self):
            raise NotFittedError("This KMeans instance is not fitted yet. Call 'fit' first.")

    def _current_result(self) -> Result:
        """With the centroids that the user may have assigned since the fit."""
        self._require_fit()
        result = copy.copy(self.result_)
        result["centroids"] = centroids = self.cluster_centers_
        if not self._are_assigned:
            return result
        for name in {*OF_ROWS, "sizes"} & result.keys():  # they belong to the fit's own centroids
            del result[name]
        if (fields := result.get("centroid_fields")) is not None and centroids.shape[1:] == (self.n_features_in_,):
            values = bare(centroids).reshape(len(centroids), *fields.shape[1:])
            result["centroid_fields"] = fields[[0] * len(values)].copy(data=values) if is_labelled(fields) else values
        return result

    def _as_model(self) -> KmeansModel:
        prepared, centroids = vars(self).get("_prepared"), vars(self).get("_centroids")
        edits = _edits_of(centroids)
        if not prepared or prepared[0] is not centroids or prepared[1] != edits:
            prepared = [centroids, edits, self._current_result()._as_model()]
            self._prepared[:] = prepared
        model: KmeansModel = prepared[2]
        return model

    def _label(self, X: Any, given: dict[str, Any]) -> Result:
        state = vars(self)
        own = {name: state[name] for name in _OF_PREDICT if state[name] is not None}
        options = {**own, **state.get("_table_options", {}), **given}
        with on_all_ranks(options.get("comm")):
            self._require_fit()
            options["model"] = self
            if options.get("output") is not None:
                raise ValueError("KMeans returns arrays; call shardrun.predict() to write a file")
            rows = rows_of(X)
            if (
                "axis" not in given
                and names_an_axis(options.get("axis"))
                and not (is_labelled(rows) or isinstance(rows, TEXT_TYPES))
            ):
                options["axis"] = self.result_.attributes["axes"]  # the numbers that those names had in the fit
            self._check_features(X, rows, options)
        return call("predict", (rows,), options)

    def _check_features(self, X: Any, rows: Any, options: dict[str, Any]) -> None:
        names = column_names(X) if "feature_names_in_" in vars(self) else None
        if names and names != list(self.feature_names_in_):
            raise ValueError(
                f"X has the feature names {names}, but those of the fit were {list(self.feature_names_in_)}"
            )
        shape: Any = getattr(rows, "shape", ())
        is_plain_table = len(shape) == 2 and options.keys().isdisjoint(("axis", "columns", "transpose", "expr"))
        if is_plain_table and shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {shape[1]} features, but KMeans is expecting {self.n_features_in_} features as input."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what belongs to this process."""
        state = {name: for_pickling(value) for name, value in vars(self).items()}
        state |= {"comm": None, "progress": self.progress is True}
        return {**state, "_prepared": []} if "_prepared" in state else state

    # Unlike a pickle, a copy stays in this process. Without the communicator it would fit its shard alone.

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **({"_prepared": []} if "_prepared" in vars(self) else {}))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(self.__getstate__(), memo), comm=self.comm, progress=self.progress)
        return twin

    def __sklearn_clone__(self) -> Self:
        alone = copy.copy(self)
        alone.comm = None
        clone: Self = super(KMeans, alone).__sklearn_clone__()  # type: ignore[misc]
        clone.comm = self.comm
        return clone


_PARAMETERS = set(inspect.signature(KMeans).parameters)


def _parameters_of(kind: type) -> set[str]:
    """A subclass may have a constructor of its own."""
    if kind is KMeans:
        return _PARAMETERS
    parameters = inspect.signature(kind).parameters.values()
    named = {each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    passes_more_on = any(each.kind == each.VAR_KEYWORD for each in parameters)
    return named | _PARAMETERS if passes_more_on else named
