"""A `TableModel` in a model file: the way to read a table, the encoders, and the estimator."""

from typing import Any

import numpy as np

from separatrix._formats.model_file.forms import (
    INTEGERS,
    Field,
    Form,
    Record,
    check_array,
    check_classes,
    check_fields,
    class_at,
)
from separatrix._formats.model_file.patterns import is_finite, is_share, is_text, matches, require
from separatrix._models.pipeline.forms import last_step
from separatrix._training.table_report import check_report, storable

_ENCODERS = {
    "number": "NumberEncoder",
    "category": "CategoryEncoder",
    "date": "DateEncoder",
    "sparse": "SparseEncoder",
}
_DIALECTS = {"number": (".", ",", "yes/no"), "category": ("NA",), "date": ("dmy", "mdy")}


def _are_names(value: Any) -> bool:
    return matches(value, [is_text]) and len(set(value)) == len(value)


def _is_option(value: Any) -> bool:
    return value is None or (is_text(value) and "\0" not in value)


def _are_options(value: Any) -> bool:
    return isinstance(value, tuple) and all(map(is_text, value))


def _check_column(column: Any) -> None:
    require(column.dialect in ("", *_DIALECTS.get(column.kind, ())), "a column's dialect")


def _check_number(encoder: Any) -> None:
    check_array(encoder.curve, "curve", Field("", "2 *"), {})
    require((np.diff(encoder.curve[0]) > 0).all(), "curve")
    require(encoder.scale > 0, "a column's scale")


def _check_sparse(encoder: Any) -> None:
    sizes: dict[str, int] = {}
    check_array(encoder.indices, "indices", Field("", "d", INTEGERS), sizes)
    check_array(encoder.scale, "scale", Field("", "d"), sizes)
    check_array(encoder.centre, "centre", Field("", "d" if encoder.centre.size else "0"), sizes)
    rising = (encoder.indices[1:] > encoder.indices[:-1]).all()
    require(rising and (encoder.scale > 0).all(), "a sparse column")


def _check_columns(schema: Any, preprocessor: Any) -> None:
    names = [schema.target, *(column.name for column in schema.columns)]
    require(_are_names(names) and set(names) <= set(schema.layout), "the list of columns")
    require(schema.weight is None or schema.weight in schema.layout, "weight")
    wanted = [_ENCODERS[column.kind] for column in preprocessor.columns]
    require(wanted == [type(encoder).__name__ for encoder in preprocessor.encoders], "encoders")


def _check_estimator(estimator: Any, width: int, k: int) -> None:
    classifier = last_step(estimator)
    require(hasattr(classifier, "classes_"), "estimator")
    require(classifier is estimator or len(estimator) == 2, "the number of steps")
    require(not getattr(classifier, "_multilabel", False), "multilabel")
    require(width == estimator.n_features_in_, "the number of features")
    codes = classifier.classes_
    require(codes.dtype.kind == "i" and ((codes >= 0) & (codes < k)).all(), "the list of classes")


class _TableModelForm:
    """The fields are flat, so that how `TableModel` groups them stays its own affair."""

    home = "separatrix._training.table_model:TableModel"
    _SCHEMA = ("layout", "named", "target", "weight", "classes", "columns", "options")
    _CALIBRATION = ("slopes", "positive", "threshold")

    def fields_of(self, value: Any) -> dict[str, Any]:
        parts = value._parts
        return {
            **{name: getattr(parts.schema, name) for name in self._SCHEMA},
            "encoders": parts.fitted.preprocessor.encoders,
            "estimator": parts.fitted.estimator,
            **{name: getattr(parts.calibration, name) for name in self._CALIBRATION},
            "fingerprint": parts.fingerprint,
            "report": storable(parts.report),
        }

    def rebuild(self, fields: dict[str, Any]) -> Any:
        from separatrix._tables.preprocessor import Preprocessor
        from separatrix._training.calibration import Calibration
        from separatrix._training.candidate import Fitted
        from separatrix._training.examples import Schema
        from separatrix._training.table_model import Parts

        check_fields(fields, _TABLE_MODEL)
        schema = Schema(**{name: fields[name] for name in self._SCHEMA})
        preprocessor = Preprocessor(schema.columns, fields["encoders"])
        calibration = Calibration(**{name: fields[name] for name in self._CALIBRATION})
        check_classes(schema.classes)
        k = len(schema.classes)
        _check_columns(schema, preprocessor)
        _check_estimator(fields["estimator"], len(preprocessor.feature_names()), k)
        check_array(calibration.slopes, "slopes", Field("", "k"), {"k": k})
        require((calibration.slopes > 0).all(), "slopes")
        require(calibration.positive in ((0, 1) if k == 2 else (None,)), "positive")
        require(k == 2 or calibration.threshold is None, "threshold")
        check_report(fields["report"], k)
        fitted = Fitted(preprocessor, fields["estimator"])
        parts = Parts(schema, fitted, calibration, fields["fingerprint"], fields["report"])
        return class_at(self.home)(parts)


_TABLE_MODEL = {
    "layout": _are_names,
    "named": bool,
    "target": str,
    "weight": (str, None),
    "classes": np.ndarray,
    "columns": ["Column"],
    "options": "ReadOptions",
    "encoders": list,
    "estimator": object,
    "slopes": np.ndarray,
    "positive": (int, None),
    "threshold": (is_share, None),
    "fingerprint": str,
    "report": dict,
}

FORMS: dict[str, Form] = {
    "TableModel": _TableModelForm(),
    "ReadOptions": Record(
        "separatrix._tables.table:ReadOptions",
        {
            **dict.fromkeys(("sep", "decimal", "encoding", "dates", "sheet"), _is_option),
            **dict.fromkeys(("na", "numeric"), _are_options),
            "header": (bool, None),
        },
    ),
    "Column": Record(
        "separatrix._tables.columns.values:Column",
        {"name": is_text, "kind": set(_ENCODERS), "dialect": str, "unit": is_text},
        _check_column,
    ),
    "NumberEncoder": Record(
        "separatrix._tables.columns.encoders:NumberEncoder",
        {
            "fill": is_finite,
            "curve": np.ndarray,
            "centre": is_finite,
            "scale": is_finite,
            "flag": bool,
            "clip": bool,
        },
        _check_number,
    ),
    "DateEncoder": Record(
        "separatrix._tables.columns.encoders:DateEncoder",
        {"trend": "NumberEncoder", "cycles": [{"year", "week", "day"}]},
    ),
    "CategoryEncoder": Record(
        "separatrix._tables.columns.encoders:CategoryEncoder",
        {"levels": _are_names, "rare": _are_names, "flag": bool, "baseline": bool},
    ),
    "SparseEncoder": Record(
        "separatrix._tables.columns.encoders:SparseEncoder",
        {"indices": np.ndarray, "centre": np.ndarray, "scale": np.ndarray, "clip": bool},
        _check_sparse,
    ),
}
