"""The accuracy of least squares on an RBF basis, beside the kernel SVM's."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.datasets import Dataset, load, scale_gamma
from benchmarks.process import in_fresh_process
from benchmarks.report import Report, table

_CENTRES = (250, 1000, 2000)


def measure(report: Report, _: Path) -> dict[str, Any]:
    found = in_fresh_process(partial(_accuracies, load("letter")))[0]
    report.blocks += [
        'Test accuracy on letter, with gamma="scale": the SVM at C=10, and least squares at'
        " alpha=0.001 on a Dask array of the RBF basis.",
        table(["Model", "Accuracy"], [[name, f"{share:.1%}"] for name, share in found.items()]),
    ]
    return found


def _accuracies(data: Dataset) -> dict[str, float]:
    import dask.array as da

    from separatrix import SVC, LeastSquaresClassifier
    from separatrix._models.pipeline.bases import Basis

    found = {"SVC": SVC(C=10).fit(data.X, data.y).score(data.X_test, data.y_test)}
    X = da.from_array(data.X, (5000, -1))
    for centres in _CENTRES:
        basis = Basis("rbf", centres, scale_gamma(data.X)).fit(data.X, 0)
        features = X.map_blocks(basis.transform, chunks=(X.chunks[0], centres), dtype=float)
        model = LeastSquaresClassifier(alpha=1e-3).fit(features.persist(), data.y)
        found[f"rbf:{centres}"] = model.score(basis.transform(data.X_test), data.y_test)
    return found
