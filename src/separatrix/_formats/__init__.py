"""The model file and the ONNX graph builder. Nothing here knows a model."""
