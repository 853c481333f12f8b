from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

_Text: TypeAlias = str | bytes | PathLike[str]
_Operand: TypeAlias = _Text | View | KmeansModel

version: str

class Error(RuntimeError): ...

@final
class View:
    @staticmethod
    def of_buffer(values: NDArray[Any], dtype: str, /) -> View: ...
    @staticmethod
    def of_capsule(capsule: object, /) -> View: ...
    @property
    def gpu(self) -> int: ...
    def set_mask(self, mask: View, /) -> None: ...
    def set_coordinate(
        self, axis: int, positions: View, units: str, calendar: str, attributes: Mapping[str, str], /
    ) -> None: ...
    def set_labels(self, axis: int, labels: Sequence[bytes], /) -> None: ...
    def add_auxiliary(
        self,
        name: str,
        axes: Sequence[int],
        positions: View,
        units: str,
        calendar: str,
        attributes: Mapping[str, str],
        missing: Sequence[float],
        /,
    ) -> None: ...
    def set_names(self, name: str, dimensions: Sequence[str], units: str, /) -> None: ...
    def treat_nan_as_missing(self) -> None: ...
    def as_array(self, fill_bits: int | None, first_row: int, all_rows: int) -> Array: ...

@final
class Array:
    dtype: str
    shape: list[int]
    gpu: int
    fill_bits: int | None
    first_row: int
    all_rows: int
    dimensions: list[str]
    units: str
    def coordinates(self) -> list[tuple[str, list[int], Array | list[bytes], str, str, dict[str, str]]]: ...
    def number(self) -> float | int | None: ...
    def numpy(self) -> NDArray[Any]: ...
    def dlpack(self) -> Any: ...

@final
class Result:
    arrays: dict[str, Array]
    report: str
    attributes: str
    def __init__(self, arrays: Mapping[str, Array], report: str, attributes: str, /) -> None: ...

@final
class KmeansModel:
    def __init__(self, result: Result, /) -> None: ...

@final
class Session:
    def __init__(self, communicator: int | None, log: Callable[[str], object]) -> None: ...
    def run(
        self,
        operation: str,
        inputs: list[_Operand],
        options: dict[str, _Operand],
        reports: bool,
        progress: Callable[[str, float | None], object] | None,
    ) -> Result: ...
    def save(self, result: Result, path: _Text, may_replace: bool, /) -> None: ...
    def load(self, path: _Text, /) -> Result: ...
    def stop(self) -> None: ...

@final
class Option:
    name: str
    kind: str
    value_name: str
    help: str
    fallback: str

def options_of(operation: str, /) -> list[Option]: ...
def operation_names() -> list[str]: ...
