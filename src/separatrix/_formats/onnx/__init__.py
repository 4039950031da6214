"""Models as ONNX graphs, in float64 and of standard operators."""
