"""`verify`, `save`, `load` and `to_onnx`, which take any model."""
