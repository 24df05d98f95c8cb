"""Freezes a fitted model to ONNX and JSON, and proves that the two agree."""
