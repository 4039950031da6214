"""Running an export in ONNX Runtime, and comparing it with the model."""

import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose
from sklearn.base import is_outlier_detector

from separatrix import to_onnx
from tests.helpers import dense


def session_of(graph):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def outputs_of(session, feed):
    """Return the outputs by name, having checked that each has the shape that it declares."""
    values, rows = session.run(None, feed), len(next(iter(feed.values())))
    for port, value in zip(session.get_outputs(), values, strict=True):
        assert port.shape[0] == "rows"
        assert value.shape == (rows, *port.shape[1:])
    return {port.name: value for port, value in zip(session.get_outputs(), values, strict=True)}


def assert_agrees(model, X, feed=None, tolerance=1e-6):
    """Check that the graph has an output for each of the model's methods, and the same answers."""
    session = session_of(to_onnx(model))
    feed = feed or {"X": dense(X).astype(float)}
    methods = {
        "label"
        if hasattr(model, "classes_") or is_outlier_detector(model)
        else "prediction": "predict",
        "probabilities": "predict_proba",
        "scores": "decision_function",
        "features": "transform",
    }
    expected = {name: getattr(model, m)(X) for name, m in methods.items() if hasattr(model, m)}
    found = outputs_of(session, feed)
    assert list(found) == list(expected)
    for name, value in expected.items():
        assert found[name].shape == value.shape
        if name == "label":
            assert found[name].tolist() == value.tolist()
        else:
            assert_allclose(found[name], value, rtol=0, atol=tolerance, equal_nan=False)
    for rows in (0, 1):
        few = outputs_of(session, {name: cells[:rows] for name, cells in feed.items()})
        for name, value in few.items():
            if value.dtype == float:
                assert_allclose(value, found[name][:rows], rtol=0, atol=tolerance)
    return session


def feed_of(frame, model):
    """Return a Polars frame's columns as a table model's graph takes them."""
    feed = {}
    for port in to_onnx(model).graph.input:
        cells = frame[port.name]
        if port.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            feed[port.name] = np.array(cells.cast(str).fill_null("").to_list(), object)
        else:
            feed[port.name] = cells.cast(float).to_numpy()
    return feed


def operators_of(model):
    return {node.op_type for node in to_onnx(model).graph.node}
