"""Models to and from other libraries: ONNX, skl2onnx and scikit-learn."""
