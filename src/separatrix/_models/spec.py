"""The `ModelSpec`, which tells the rest of the package where the parts of one model are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

if TYPE_CHECKING:
    from separatrix._core.certificate import Certificate
    from separatrix._formats.onnx.tensors import ClassifierOutputs, Port, Tensor
    from separatrix._models.fitted import FittedModel
    from separatrix._models.search import SearchSpace

T = TypeVar("T")


class _Lazy(Generic[T]):
    """A field that takes an object, or a path to import it from when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, spec: ModelSpec, value: T | str) -> None:
        vars(spec)[self._name] = value

    def __get__(self, spec: ModelSpec | None, owner: type) -> T:
        value = None if spec is None else vars(spec)[self._name]  # None is the field's default.
        if spec is not None and isinstance(value, str):
            module, name = value.split(":")
            module = module if module.startswith(".") else f".{module}"
            value = vars(spec)[self._name] = getattr(import_module(module, spec.package), name)
        return cast("T", value)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelSpec:
    """`verify`, `save`, `load`, `to_onnx`, `train` and the shared tests all find a model here.

    A part may be given as "module:name" within `package`, or "..module:name" within its parent.
    Then loading a file imports the fitted model alone, and neither its solver nor scikit-learn.
    """

    name: str  # of the estimator's class, and of the fitted model in a model file
    package: str | None = None
    estimator: _Lazy[type[Any]] = _Lazy()  # the scikit-learn class
    model: _Lazy[type[FittedModel]] = _Lazy()
    # Takes the estimator, X, y and sample_weight. Returns a certificate for each subproblem.
    verifier: _Lazy[Callable[[Any, Any, Any, Any], list[Certificate]]] = _Lazy()
    # Takes the fitted model and X, and returns the outputs of its ONNX graph.
    graph: _Lazy[Callable[[Any, Tensor], ClassifierOutputs | Port | list[Port]]] = _Lazy()
    # For a model whose graph may take more than one matrix of numbers: its inputs, and X.
    graph_inputs: _Lazy[Callable[[Any], tuple[list[Port], Tensor]] | None] = _Lazy()

    # These are for a model that `train` offers.
    task: str | None = None
    option: str | None = None  # its name after --model
    title: str | None = None  # its name in the report page
    search: _Lazy[SearchSpace] = _Lazy()

    # Small test configurations, one for each solver, by name. The shared tests run on all of them.
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def parameters(self) -> list[str]:
        return sorted(self.model.RULES)

    def build(self, params: Mapping[str, Any], optional: Mapping[str, Any]) -> Any:
        """Return an estimator with `params`, and with those of `optional` that it takes."""
        taken = {name: value for name, value in optional.items() if name in self.model.RULES}
        return self.estimator(**{**taken, **params})
