"""Turning a single-image ONNX model into a bundle. Nothing here needs torch."""
