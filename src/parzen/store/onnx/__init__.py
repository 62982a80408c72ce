"""Writes a compact model as an ONNX graph. Each function here follows the record that it is given."""
