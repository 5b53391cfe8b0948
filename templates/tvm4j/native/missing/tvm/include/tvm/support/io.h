// The byte stream that TVM's runtime sources expect. The wheel includes this header but omits it.
#pragma once

#include <tvm/ffi/endian.h>

#include <cstddef>

namespace tvm::support {

template <typename T, typename = void>
struct Serializer;

class Stream {
 public:
  virtual ~Stream() = default;

  // Both return the number of bytes moved.
  virtual size_t Read(void* data, size_t size) = 0;
  virtual size_t Write(const void* data, size_t size) = 0;

  template <typename T>
  bool Read(T* value) {
    return Serializer<T>::Read(this, value);
  }

  template <typename T>
  void Write(const T& value) {
    Serializer<T>::Write(this, value);
  }

  template <typename T>
  bool ReadArray(T* items, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      if (!Read(items + i)) return false;
    }
    return true;
  }

  template <typename T>
  void WriteArray(const T* items, size_t count) {
    for (size_t i = 0; i < count; ++i) Write(items[i]);
  }
};

}  // namespace tvm::support

#include "serializer.h"
