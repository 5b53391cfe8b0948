#include "old_abi.h"

#include <tvm/runtime/c_backend_api.h>

#include <map>

namespace tvma::old {
namespace {

// Kernels keep the handles that they are given in statics, so nothing here is ever freed.
struct Library {
  Symbols symbols;
  ffi::Optional<ffi::Module> gpu;
  std::map<std::string, ffi::Function> functions;
};

std::mutex libraries_mutex;

ffi::AnyView Translated(const Value& value, int32_t code) {
  switch (code) {
    case kInt:
    case kUnsigned:
    case kBool:
      return value.integer;
    case kFloat:
      return value.real;
    case kPointer:
      return value.pointer;
    case kNull:
      return nullptr;
    case kDtype:
      return value.dtype;
    case kDevice:
      return value.device;
    case kTensor:
    case kArray:
      return static_cast<DLTensor*>(value.pointer);
    case kString:
      return static_cast<const char*>(value.pointer);
  }
  TVM_FFI_THROW(TypeError) << "a kernel passed a value of the unknown type " << code;
  TVM_FFI_UNREACHABLE();
}

}  // namespace

// System-lib builds import these, under the names in native/runtime.py. No exception may leave one.
extern "C" {

void tvma_old_set_error(const char* message) {
  TVMFFIErrorSetRaisedFromCStr("RuntimeError", message);
}

// TVM's workspace is only 64-byte aligned. The block's own address is kept just before ours.
void* tvma_old_allocate(int device, int id, uint64_t size, int code, int bits) {
  try {
    if (device != kDLCPU) return TVMBackendAllocWorkspace(device, id, size, code, bits);
    void* block = TVMBackendAllocWorkspace(device, id, size + kAlignment, code, bits);
    auto** aligned =
        reinterpret_cast<void**>((reinterpret_cast<uintptr_t>(block) + kAlignment) & -kAlignment);
    aligned[-1] = block;
    return aligned;
  } catch (const std::exception& error) {
    tvma_old_set_error(error.what());
    return nullptr;
  }
}

int tvma_old_free(int device, int id, void* data) {
  TVM_FFI_SAFE_CALL_BEGIN();
  TVMBackendFreeWorkspace(device, id, device == kDLCPU ? static_cast<void**>(data)[-1] : data);
  TVM_FFI_SAFE_CALL_END();
}

int tvma_old_find(void* context, const char* name, void** handle) {
  TVM_FFI_SAFE_CALL_BEGIN();
  std::lock_guard lock(libraries_mutex);
  Library& library = *static_cast<Library*>(context);
  ffi::Function& function = library.functions[name];
  if (!function.defined()) {
    auto kernel = library.gpu.has_value() ? (*library.gpu)->GetFunction(name) : std::nullopt;
    function = kernel.has_value() ? *kernel : ffi::Function::GetGlobalRequired(name);
  }
  *handle = &function;
  TVM_FFI_SAFE_CALL_END();
}

int tvma_old_call(void* handle, Value* values, int32_t* codes, int32_t count, Value* result,
                  int32_t* result_code) {
  TVM_FFI_SAFE_CALL_BEGIN();
  std::vector<ffi::AnyView> arguments(count);
  for (int i = 0; i < count; ++i) arguments[i] = Translated(values[i], codes[i]);
  ffi::Any returned;
  static_cast<ffi::Function*>(handle)->CallPacked(arguments.data(), count, &returned);
  auto number = returned.as<int64_t>();
  result->integer = number.value_or(0);
  *result_code = number ? kInt : kNull;
  TVM_FFI_SAFE_CALL_END();
}
}

const Symbols& SymbolsOf(const TvmaBuild& build) {
  static auto* libraries = new std::map<const TvmaBuild*, Library>();
  std::lock_guard lock(libraries_mutex);
  if (auto found = libraries->find(&build); found != libraries->end()) return found->second.symbols;
  ffi::Optional<ffi::Module> gpu;
  if (build.gpu) gpu = GpuModuleOf(build);
  Library& library = libraries->emplace(&build, Library{Symbols(build), gpu, {}}).first->second;
  // Only the slots that the kernels use exist.
  auto fill = [&](const char* name, auto* address) {
    if (void* slot = library.symbols.Find(name)) *static_cast<decltype(address)*>(slot) = address;
  };
  fill("__tvm_module_ctx", &library);
  fill("__TVMAPISetLastError", tvma_old_set_error);
  fill("__TVMBackendAllocWorkspace", tvma_old_allocate);
  fill("__TVMBackendFreeWorkspace", tvma_old_free);
  fill("__TVMBackendGetFuncFromEnv", tvma_old_find);
  fill("__TVMFuncCall", tvma_old_call);
  fill("__TVMBackendParallelLaunch", TVMBackendParallelLaunch);
  fill("__TVMBackendParallelBarrier", TVMBackendParallelBarrier);
  return library.symbols;
}

void* Call(Kernel kernel, Value* values, int32_t* codes, int32_t count) {
  Value result{};
  int32_t code = kNull;
  if (kernel(values, codes, count, &result, &code, nullptr) == 0) {
    return code == kPointer ? result.pointer : nullptr;
  }
  TVMFFIObjectHandle error = nullptr;
  TVMFFIErrorMoveFromRaised(&error);
  if (!error) TVM_FFI_THROW(RuntimeError) << "a kernel failed, and did not say why";
  TVMFFIErrorSetRaised(error);
  TVMFFIObjectDecRef(error);
  throw ffi::details::MoveFromSafeCallRaised();
}

}  // namespace tvma::old
