"""From ONNX, PyTorch or Relax to a .tvm bundle. Only this package imports TVM."""
