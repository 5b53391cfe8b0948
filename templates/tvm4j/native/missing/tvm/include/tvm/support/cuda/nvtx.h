// TVM marks calls for NVIDIA's profiler, which phones do not have.
#pragma once

namespace tvm::support {

struct NVTXScopedRange {
  template <typename Label>
  explicit NVTXScopedRange(const Label&) {}
};

}  // namespace tvm::support
