"""Freeze a training run into one ONNX file. `python -m export` is the public interface."""
