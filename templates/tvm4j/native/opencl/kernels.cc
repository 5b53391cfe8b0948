#include "kernels.h"

namespace tvma::cl {
namespace {

Handle Create(const Owned& program, const std::string& name) {
  Status status;
  Handle kernel = Driver::Get().CreateKernel(program.get(), name.c_str(), &status);
  Check(status, "clCreateKernel");
  return kernel;
}

int AxisOf(const std::string& tag) {
  for (int axis = 0; axis < 6; ++axis) {
    if (tag == std::string(axis < 3 ? "blockIdx." : "threadIdx.") + "xyz"[axis % 3]) return axis;
  }
  return -1;
}

}  // namespace

Kernel::Kernel(const Owned& program, std::string own_name, std::vector<DLDataType> arguments,
               const std::vector<std::string>& tags)
    : name(std::move(own_name)),
      kernel_(Create(program, name), Driver::Get().ReleaseKernel),
      arguments_(std::move(arguments)) {
  for (const std::string& tag : tags) axes_.push_back(AxisOf(tag));
  const Driver& cl = Driver::Get();
  Check(cl.GetKernelWorkGroupInfo(kernel_.get(), cl.device, kKernelWorkGroupSize,
                                  sizeof(largest_group_), &largest_group_, nullptr),
        "clGetKernelWorkGroupInfo");
}

void Kernel::Set(uint32_t index, size_t size, const void* value) {
  Check(Driver::Get().SetKernelArg(kernel_.get(), index, size, value), "clSetKernelArg");
}

void Kernel::Enqueue(uint32_t rank, const size_t* groups, const size_t* group) {
  const Driver& cl = Driver::Get();
  size_t items[3];
  for (uint32_t axis = 0; axis < rank; ++axis) {
    items[axis] = groups[axis] * group[axis];
    if (items[axis] == 0) return;  // Before OpenCL 2.1, an empty launch is an error.
  }
  Check(cl.EnqueueNDRangeKernel(cl.queue, kernel_.get(), rank, nullptr, items, group, 0, nullptr,
                                nullptr),
        "clEnqueueNDRangeKernel");
}

void Kernel::Call(ffi::PackedArgs values) {
  size_t count = arguments_.size(), extents[6] = {1, 1, 1, 1, 1, 1};
  if (static_cast<size_t>(values.size()) < count + axes_.size())
    TVM_FFI_THROW(TypeError) << name << " was given too few arguments";
  int rank = 1;
  for (size_t i = 0; i < axes_.size(); ++i) {
    if (axes_[i] < 0) continue;
    extents[axes_[i]] = values[count + i].cast<int64_t>();
    rank = std::max(rank, axes_[i] % 3 + 1);
  }
  if (size_t size = extents[3] * extents[4] * extents[5]; size > largest_group_) {
    TVM_FFI_THROW(RuntimeError) << name << " needs a work-group of " << size
                                << ", and the driver allows " << largest_group_;
  }
  std::lock_guard lock(mutex_);
  for (size_t i = 0; i < count; ++i) {
    auto set = [&](auto value) { Set(i, sizeof(value), &value); };
    DLDataType type = arguments_[i];
    if (type.code == kDLOpaqueHandle) {
      set(values[i].cast<void*>());
    } else if (type.code != kDLFloat) {
      int64_t whole = values[i].cast<int64_t>();  // Its low bytes come first.
      Set(i, std::min((type.bits + 7) / 8, 8), &whole);
    } else if (double real = values[i].cast<double>(); type.bits == 64) {
      set(real);
    } else if (type.bits == 32) {
      set(static_cast<float>(real));
    } else {
      set(static_cast<_Float16>(real));
    }
  }
  Enqueue(rank, extents, extents + 3);
}

void Kernel::Launch(const TvmaLaunch& launch, const std::vector<Handle>& buffers,
                    ffi::ShapeView sizes) {
  size_t group[2], groups[2], room = largest_group_;
  for (int axis = 0; axis < 2; ++axis) {
    group[axis] = std::max<size_t>(1, std::min({static_cast<size_t>(launch.group[axis]),
                                                Driver::Get().most_items[axis], room}));
    room /= group[axis];
    groups[axis] = (Resolved(launch.items[axis], sizes) + group[axis] - 1) / group[axis];
  }
  std::lock_guard lock(mutex_);
  uint32_t index = 0;
  for (const Handle& buffer : buffers) Set(index++, sizeof(buffer), &buffer);
  for (int32_t size : sizes) Set(index++, sizeof(size), &size);
  Enqueue(2, groups, group);
}

}  // namespace tvma::cl
