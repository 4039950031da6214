"""A `TableModel` in a model file: the way to read a table, the recipe, and the estimator."""

from typing import Any

import numpy as np

from separatrix._storage.forms import Field, Form, Record, check_array, class_at, require

_TEXT = (str, type(None))
_ENCODERS = {
    "number": "NumberEncoder",
    "category": "CategoryEncoder",
    "date": "DateEncoder",
    "sparse": "SparseEncoder",
}


def _all_text(items: Any) -> bool:
    return all(isinstance(item, str) for item in items)


def _check_number(encoder: Any) -> None:
    finite = np.isfinite([encoder.fill, encoder.centre, encoder.scale]).all()
    check_array(encoder.curve, "curve", Field("", "2 *"), {"2": 2})
    require(finite and encoder.scale > 0, "a column's scale")


def _check_date(encoder: Any) -> None:
    require(type(encoder.trend).__name__ == "NumberEncoder", "a date's trend")
    require(set(encoder.cycles) <= {"year", "week", "day"}, "a date's cycles")


def _check_sparse(encoder: Any) -> None:
    sizes: dict[str, int] = {}
    check_array(encoder.indices, "indices", Field("", "d", "i"), sizes)
    check_array(encoder.scale, "scale", Field("", "d"), sizes)
    check_array(encoder.centre, "centre", Field("", "d" if len(encoder.centre) else "*"), sizes)
    require((np.diff(encoder.indices) > 0).all() and (encoder.scale > 0).all(), "a sparse column")


def _check_recipe(recipe: Any) -> None:
    wanted = [_ENCODERS[column.kind] for column in recipe.columns]
    require(wanted == [type(encoder).__name__ for encoder in recipe.encoders], "the recipe")


def _check_fitted(fitted: Any) -> None:
    width = len(fitted.recipe.feature_names())
    require(width == fitted.estimator.n_features_in_, "the number of features")


def _check_schema(schema: Any) -> None:
    names = {schema.target, *(column.name for column in schema.columns)}
    require(_all_text(schema.layout) and names <= set(schema.layout), "the list of columns")
    require(
        schema.classes.ndim == 1 and type(schema.options).__name__ == "ReadOptions", "the schema"
    )


def _check_parts(parts: Any) -> None:
    k, slopes = len(parts.schema.classes), parts.calibration.slopes
    require(parts.schema.columns == parts.fitted.recipe.columns, "the list of columns")
    require(np.isin(parts.fitted.classifier.classes_, np.arange(k)).all(), "the list of classes")
    require(slopes.shape == (k,) and (np.isfinite(slopes) & (slopes > 0)).all(), "the calibration")
    require(parts.calibration.positive in ((0, 1) if k == 2 else (None,)), "the positive class")
    require(
        {"model", "rows", "target", "metric", "class_weight"} <= set(parts.report), "the report"
    )


class _TableModelForm:
    home = "separatrix._workflow.table_model:TableModel"
    _parts = Record(
        "separatrix._workflow.table_model:Parts",
        {
            "schema": object,
            "fitted": object,
            "calibration": object,
            "fingerprint": str,
            "report": dict,
        },
        _check_parts,
    )

    def fields_of(self, value: Any) -> dict[str, Any]:
        return self._parts.fields_of(value._parts)

    def rebuild(self, fields: dict[str, Any]) -> Any:
        return class_at(self.home)(self._parts.rebuild(fields))


FORMS: dict[str, Form] = {
    "ReadOptions": Record(
        "separatrix._tables.table:ReadOptions",
        {
            **dict.fromkeys(("sep", "decimal", "encoding", "dates", "sheet"), _TEXT),
            **dict.fromkeys(("na", "categorical", "numeric"), tuple),
            "header": (bool, type(None)),
        },
    ),
    "Column": Record(
        "separatrix._tables.values:Column", {"name": str, "kind": str, "dialect": str, "unit": str}
    ),
    "NumberEncoder": Record(
        "separatrix._tables.encoders:NumberEncoder",
        {
            "fill": float,
            "curve": np.ndarray,
            "centre": float,
            "scale": float,
            "flag": bool,
            "clip": bool,
        },
        _check_number,
    ),
    "DateEncoder": Record(
        "separatrix._tables.encoders:DateEncoder", {"trend": object, "cycles": list}, _check_date
    ),
    "CategoryEncoder": Record(
        "separatrix._tables.encoders:CategoryEncoder",
        {"levels": list, "rare": list, "flag": bool, "baseline": bool},
        lambda encoder: require(_all_text(encoder.levels + encoder.rare), "a list of categories"),
    ),
    "SparseEncoder": Record(
        "separatrix._tables.encoders:SparseEncoder",
        {"indices": np.ndarray, "centre": np.ndarray, "scale": np.ndarray, "clip": bool},
        _check_sparse,
    ),
    "Recipe": Record(
        "separatrix._tables.recipe:Recipe", {"columns": list, "encoders": list}, _check_recipe
    ),
    "Schema": Record(
        "separatrix._workflow.examples:Schema",
        {
            "layout": list,
            "named": bool,
            "target": str,
            "weight": _TEXT,
            "classes": np.ndarray,
            "columns": list,
            "options": object,
        },
        _check_schema,
    ),
    "Fitted": Record(
        "separatrix._workflow.candidate:Fitted",
        {"recipe": object, "estimator": object},
        _check_fitted,
    ),
    "Calibration": Record(
        "separatrix._workflow.calibration:Calibration",
        {
            "slopes": np.ndarray,
            "positive": (int, type(None)),
            "threshold": (float, int, type(None)),
        },
    ),
    "TableModel": _TableModelForm(),
}
