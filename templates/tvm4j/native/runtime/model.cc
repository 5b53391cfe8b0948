#include "model.h"

#include <dlfcn.h>
#include <ffi/extra/module_internal.h>
#include <tvm/runtime/vm/executable.h>
#include <tvm/runtime/vm/vm.h>

#include <atomic>
#include <cstring>
#include <map>

namespace tvma {
namespace {

namespace vm = tvm::runtime::vm;

// A build's kernels, whether merged into this library or linked as one of their own.
class Kernels final : public ffi::Library {
 public:
  // A library is never closed: its kernels cache handles in statics that other instances share.
  explicit Kernels(const TvmaBuild& build) : build_(build) {
    if (!build.library) return;
    library_ = dlopen(build.library, RTLD_NOW | RTLD_LOCAL);
    if (!library_) TVM_FFI_THROW(RuntimeError) << "cannot load the model: " << dlerror();
  }

  // The plan holds the executable, so TVM is not shown the original.
  void* GetSymbol(const ffi::String& name) final {
    return name == ffi::symbol::tvm_ffi_library_bin ? nullptr : Find("", name);
  }

  void* GetSymbolWithSymbolPrefix(const ffi::String& name) final {
    return Find(ffi::symbol::tvm_ffi_symbol_prefix, name);
  }

  void* Find(const std::string& head, const std::string& name) const {
    void* prefixed = Lookup(head + build_.prefix + name);
    return prefixed ? prefixed : Lookup(head + name);
  }

 private:
  void* Lookup(const std::string& name) const {
    if (library_) return dlsym(library_, name.c_str());
    for (const TvmaSymbol& symbol : Each(build_.symbols)) {
      if (name == symbol.name) return symbol.address;
    }
    return nullptr;
  }

  const TvmaBuild& build_;
  void* library_ = nullptr;
};

// Points into read-only data. Only a linked model's weights can be unaligned and need a copy.
Tensor LoadWeight(const TvmaWeight& weight, const char* blob) {
  const char* data = weight.data ? weight.data : blob + weight.offset;
  Tensor mapped = Wrap(data, weight.type);
  if (mapped.IsAligned(tvm::runtime::kAllocAlignment)) return mapped;
  Tensor copy = tvm::runtime::Tensor::Empty(mapped.shape(), mapped.dtype(), kCpu);
  memcpy(DataOf(copy), data, ffi::GetDataSize(mapped));
  return copy;
}

struct Code {
  ffi::Module module;
  const char* blob;
};

// Made once for each build, because a library has one slot for the module that it belongs to.
const Code& CodeOf(const TvmaBuild& build) {
  static std::mutex mutex;
  static auto* loaded = new std::unordered_map<const TvmaBuild*, Code>();
  std::lock_guard lock(mutex);
  if (auto found = loaded->find(&build); found != loaded->end()) return found->second;
  auto kernels = ffi::make_object<Kernels>(build);
  auto* blob = static_cast<const char*>(kernels->Find("", ffi::symbol::tvm_ffi_library_bin));
  return loaded->emplace(&build, Code{ffi::CreateLibraryModule(kernels), blob}).first->second;
}

ffi::Module LoadExecutable(const TvmaBuild& build, Tensors* weights) {
  const Code& code = CodeOf(build);
  auto module = vm::VMExecutable::LoadFromBytes({build.executable, build.executable_size});
  auto& constants = static_cast<vm::VMExecutable*>(module.operator->())->constants;
  weights->clear();
  for (const TvmaWeight& weight : Each(build.weights)) {
    weights->push_back(LoadWeight(weight, code.blob));
    if (weight.constant >= 0) constants[weight.constant] = weights->back();
  }
  module->ImportModule(code.module);
  return module;
}

void Flatten(const ffi::Any& value, Tensors* tensors) {
  if (const auto* tuple = value.as<ffi::ArrayObj>()) {
    for (const ffi::Any& item : *tuple) Flatten(item, tensors);
  } else {
    tensors->push_back(value.cast<Tensor>());
  }
}

// Nanoseconds by "model kernel", once the app has asked for them.
std::atomic<bool> profiling{false};
std::mutex profile_mutex;
std::map<std::string, int64_t> profile;

ffi::Function Stopwatch(const TvmaBuild& build) {
  return ffi::Function::FromPacked(
      [&build, start = std::make_shared<int64_t>()](ffi::PackedArgs args, ffi::Any*) {
        if (args[2].cast<bool>()) {
          *start = Now();
          return;
        }
        int64_t elapsed = Now() - *start;
        std::lock_guard lock(profile_mutex);
        profile[std::string(build.name) + " " + args[1].cast<std::string>()] += elapsed;
      });
}

TVM_FFI_STATIC_INIT_BLOCK() {
  // Starts timing kernels, for good, and gives a line for each that ran since the last call.
  ffi::reflection::GlobalDef().def("tvma.TakeProfile", [] {
    profiling = true;
    std::lock_guard lock(profile_mutex);
    std::string lines;
    for (const auto& [kernel, time] : std::exchange(profile, {})) {
      lines += kernel + " " + std::to_string(time) + "\n";
    }
    return lines;
  });
  ffi::reflection::GlobalDef().def("tvma.PackagedModule", [](const std::string& name) {
    std::string known;
    for (const TvmaBuild& build : Each(tvma_plan.builds)) {
      Tensors weights;
      if (name == build.name) return LoadExecutable(build, &weights);
      known += std::string(" ") + build.name;
    }
    throw ffi::Error("ValueError", "no model is named " + name + "; there are:" + known, "");
  });
}

}  // namespace

void Model::Load() {
  std::lock_guard lock(mutex_);
  LoadLocked();
}

void Model::LoadLocked() {
  if (vm_.has_value()) return;
  ffi::Module executable = LoadExecutable(build_, &weights_);
  auto machine = static_cast<vm::VMExecutable*>(executable.operator->())->VMLoadExecutable();
  static_cast<vm::VirtualMachine*>(machine.operator->())
      ->Init({kCpu}, {tvm::runtime::memory::kPooled});
  vm_ = machine;
}

Tensors Model::Call(const TvmaEntry& entry, const Tensors& inputs) {
  std::lock_guard lock(mutex_);
  LoadLocked();
  ffi::Function& function = functions_[&entry];
  if (!function.defined()) function = (*vm_)->GetFunction(entry.function).value();

  if (profiling)
    static_cast<vm::VirtualMachine*>((*vm_).operator->())->SetInstrument(Stopwatch(build_));

  std::vector<ffi::Any> arguments;
  arguments.reserve(entry.arguments.size);
  for (auto [kind, index] : Each(entry.arguments)) {
    if (kind == kTvmaTuple) {
      ffi::Array<ffi::Any> tuple(arguments.end() - index, arguments.end());
      arguments.resize(arguments.size() - index);
      arguments.emplace_back(std::move(tuple));
    } else {
      arguments.emplace_back(kind == kTvmaInput ? inputs[index] : weights_[index]);
    }
  }
  ffi::Any result;
  function.CallPacked(reinterpret_cast<const ffi::AnyView*>(arguments.data()), arguments.size(),
                      &result);
  Tensors outputs;
  Flatten(result, &outputs);
  return outputs;
}

}  // namespace tvma
