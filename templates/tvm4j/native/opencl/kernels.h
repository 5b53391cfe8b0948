// One compiled kernel, and the two ways in which it is launched.
#pragma once

#include <mutex>

#include "programs.h"

namespace tvma::cl {

class Kernel {
 public:
  Kernel(const Owned& program, std::string name, std::vector<DLDataType> arguments,
         const std::vector<std::string>& tags);

  // As TVM's host code calls it.
  void Call(ffi::PackedArgs values);

  // For one of `compile`'s rules, whose kernels suit any work-group and ignore surplus items.
  void Launch(const TvmaLaunch& launch, const std::vector<Handle>& buffers, ffi::ShapeView sizes);

  const std::string name;

 private:
  void Set(uint32_t index, size_t size, const void* value);
  void Enqueue(uint32_t rank, const size_t* groups, const size_t* group);

  Owned kernel_;
  std::vector<DLDataType> arguments_;
  std::vector<int> axes_;  // For each tag: 0 to 2 count groups, 3 to 5 size them, and -1 is unused.
  size_t largest_group_ = 0;
  std::mutex mutex_;  // Arguments belong to the kernel object until it is enqueued.
};

inline int64_t Resolved(TvmaExtent extent, ffi::ShapeView sizes) {
  return extent >= 0 ? extent : sizes.at(-1 - extent);
}

}  // namespace tvma::cl
