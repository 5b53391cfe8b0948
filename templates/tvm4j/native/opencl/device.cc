// TVM's device interface over OpenCL buffers. A tensor's data pointer is its cl_mem.
#include <tvm/ffi/reflection/registry.h>
#include <tvm/runtime/device_api.h>
#include <tvm/runtime/memory/memory_manager.h>

#include <map>
#include <mutex>

#include "driver.h"

namespace tvma::cl {
namespace {

namespace runtime = tvm::runtime;

class Device final : public runtime::DeviceAPI {
 public:
  void SetDevice(DLDevice device) final {
    if (device.device_id != 0) TVM_FFI_THROW(ValueError) << "only OpenCL device 0 can be used";
  }

  void GetAttr(DLDevice device, runtime::DeviceAttrKind kind, ffi::Any* value) final {
    switch (kind) {
      case runtime::kExist:
        *value = device.device_id == 0 && Exists();
        break;
      case runtime::kMaxThreadsPerBlock:
        *value = Number<size_t>(kDeviceMaxWorkGroupSize);
        break;
      case runtime::kMaxSharedMemoryPerBlock:
        *value = Number<uint64_t>(kDeviceLocalMemSize);
        break;
      case runtime::kMultiProcessorCount:
        *value = Number<uint32_t>(kDeviceMaxComputeUnits);
        break;
      case runtime::kWarpSize:
        *value = 1;
        break;
      case runtime::kDeviceName:
        *value = Driver::Get().name;
        break;
      default:
        break;
    }
  }

  using DeviceAPI::AllocDataSpace;
  void* AllocDataSpace(DLDevice, size_t size, size_t, DLDataType) final {
    const Driver& cl = Driver::Get();
    Status status;
    // OpenCL has no empty buffers.
    Handle buffer =
        cl.CreateBuffer(cl.context, kMemReadWrite, std::max<size_t>(size, 1), nullptr, &status);
    Check(status, "clCreateBuffer");
    return buffer;
  }

  // The driver keeps a buffer until the work that uses it is done.
  void FreeDataSpace(DLDevice, void* buffer) final { Driver::Get().ReleaseMemObject(buffer); }

  void* AllocWorkspace(DLDevice, size_t size, DLDataType dtype) final {
    auto block = Recycler().Alloc(kGpu, size, kAlignment, dtype);
    std::lock_guard lock(mutex_);
    return lent_.emplace(block.data, block).first->first;
  }

  void FreeWorkspace(DLDevice, void* buffer) final {
    std::lock_guard lock(mutex_);
    Recycler().Free(lent_.extract(buffer).mapped());
  }

  void StreamSync(DLDevice, TVMStreamHandle) final {
    const Driver& cl = Driver::Get();
    Check(cl.Finish(cl.queue), "clFinish");
  }

 protected:
  // Copies to or from the host block, since its memory may be reused as soon as this returns.
  using DeviceAPI::CopyDataFromTo;
  void CopyDataFromTo(const void* from, size_t from_offset, void* to, size_t to_offset, size_t size,
                      DLDevice source, DLDevice destination, DLDataType, TVMStreamHandle) final {
    const Driver& cl = Driver::Get();
    Handle buffer = const_cast<void*>(from);
    if (size == 0) return;
    if (source.device_type != kDLOpenCL) {
      Check(
          cl.EnqueueWriteBuffer(cl.queue, to, true, to_offset, size,
                                static_cast<const char*>(from) + from_offset, 0, nullptr, nullptr),
          "clEnqueueWriteBuffer");
    } else if (destination.device_type != kDLOpenCL) {
      Check(cl.EnqueueReadBuffer(cl.queue, buffer, true, from_offset, size,
                                 static_cast<char*>(to) + to_offset, 0, nullptr, nullptr),
            "clEnqueueReadBuffer");
    } else if (from != to || from_offset != to_offset) {
      Check(cl.EnqueueCopyBuffer(cl.queue, buffer, to, from_offset, to_offset, size, 0, nullptr,
                                 nullptr),
            "clEnqueueCopyBuffer");
    }
  }

 private:
  static bool Exists() {
    try {
      return Driver::Get().device;
    } catch (const ffi::Error&) {
      return false;
    }
  }

  template <typename Type>
  static int64_t Number(uint32_t what) {
    const Driver& cl = Driver::Get();
    Type number;
    Check(cl.GetDeviceInfo(cl.device, what, sizeof(number), &number, nullptr), "clGetDeviceInfo");
    return number;
  }

  static runtime::memory::Allocator& Recycler() {
    return *runtime::MemoryManager::GetOrCreateAllocator(kGpu, runtime::memory::kPooled);
  }

  std::mutex mutex_;
  std::map<void*, runtime::memory::Buffer> lent_;
};

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::reflection::GlobalDef()
      .def("device_api.opencl",
           []() -> void* {
             static runtime::DeviceAPI* device = new Device();
             return device;
           })
      .def("tvma.opencl.Describe", [] { return Driver::Get().name; });
}

}  // namespace
}  // namespace tvma::cl
