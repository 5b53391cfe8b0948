// Memory for the arguments of one RPC call.
#pragma once

#include <memory>
#include <vector>

namespace tvm::support {

class Arena {
 public:
  template <typename T>
  T* allocate_(int count) {
    return reinterpret_cast<T*>(blocks_.emplace_back(new char[sizeof(T) * count]()).get());
  }

  void RecycleAll() { blocks_.clear(); }

 private:
  std::vector<std::unique_ptr<char[]>> blocks_;
};

}  // namespace tvm::support
