"""Triton's entry point. The `groundqa` package must be installed in the server's Python."""

from groundqa_perception.triton_model import TritonPythonModel

__all__ = ["TritonPythonModel"]
