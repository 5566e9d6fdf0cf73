"""Writing a fitted model for other programs: LIBSVM, LIBLINEAR and ONNX."""
