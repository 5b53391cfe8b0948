// TVM's wire format: little-endian values, and sequences led by a 64-bit count.
#pragma once

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/string.h>

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "io.h"

namespace tvm::support {

static_assert(TVM_FFI_IO_NO_ENDIAN_SWAP, "only little-endian machines are supported");

template <typename T>
struct Serializer<T, std::enable_if_t<std::is_trivially_copyable_v<T>>> {
  static bool Read(Stream* in, T* value) { return in->Read(value, sizeof(T)) == sizeof(T); }
  static void Write(Stream* out, const T& value) { out->Write(&value, sizeof(T)); }
};

// Grows item by item, so that a damaged count cannot size an allocation.
template <typename Sequence, typename Item>
struct SequenceSerializer {
  static bool Read(Stream* in, Sequence* items) {
    uint64_t count = 0;
    if (!in->Read(&count)) return false;
    items->clear();
    for (; count > 0; --count) {
      Item item{};
      if (!in->Read(&item)) return false;
      items->push_back(std::move(item));
    }
    return true;
  }

  static void Write(Stream* out, const Sequence& items) {
    out->Write<uint64_t>(items.size());
    for (const Item& item : items) out->Write(item);
  }
};

template <>
struct Serializer<std::string> : SequenceSerializer<std::string, char> {};

template <typename T>
struct Serializer<std::vector<T>> : SequenceSerializer<std::vector<T>, T> {};

template <typename T>
struct Serializer<ffi::Array<T>> : SequenceSerializer<ffi::Array<T>, T> {};

template <>
struct Serializer<ffi::String> {
  static bool Read(Stream* in, ffi::String* value) {
    std::string text;
    if (!in->Read(&text)) return false;
    *value = std::move(text);
    return true;
  }

  static void Write(Stream* out, const ffi::String& value) { out->Write(std::string(value)); }
};

}  // namespace tvm::support
