// Streams over memory.
#pragma once

#include <tvm/support/io.h>

#include <string>
#include <string_view>

namespace tvm::support {

class BytesInStream : public Stream {
 public:
  template <typename Bytes>
  explicit BytesInStream(const Bytes& bytes) : rest_(bytes.data(), bytes.size()) {}

  using Stream::Read;
  size_t Read(void* data, size_t size) override {
    size_t moved = rest_.copy(static_cast<char*>(data), size);
    rest_.remove_prefix(moved);
    return moved;
  }
  size_t Write(const void*, size_t) override { return 0; }

 private:
  std::string_view rest_;
};

class BytesOutStream : public Stream {
 public:
  explicit BytesOutStream(std::string* sink) : sink_(sink) {}

  using Stream::Write;
  size_t Write(const void* data, size_t size) override {
    sink_->append(static_cast<const char*>(data), size);
    return size;
  }
  size_t Read(void*, size_t) override { return 0; }

 private:
  std::string* sink_;
};

}  // namespace tvm::support
