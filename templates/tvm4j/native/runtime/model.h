// One build of a model, loaded into a Relax VM.
#pragma once

#include <tvm/ffi/extra/module.h>

#include <chrono>
#include <mutex>
#include <unordered_map>

#include "tensors.h"

namespace tvma {

inline int64_t Now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Model {
 public:
  explicit Model(const TvmaBuild& build) : build_(build) {}

  void Load();

  // Loads if need be. A VM runs one call at a time. Nested tuples are flattened.
  Tensors Call(const TvmaEntry& entry, const Tensors& inputs);

 private:
  void LoadLocked();

  const TvmaBuild& build_;
  std::mutex mutex_;
  ffi::Optional<ffi::Module> vm_;
  Tensors weights_;
  std::unordered_map<const TvmaEntry*, ffi::Function> functions_;
};

}  // namespace tvma
