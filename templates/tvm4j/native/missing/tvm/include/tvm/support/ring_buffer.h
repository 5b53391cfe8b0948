// The queue of bytes on each side of an RPC endpoint.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>

namespace tvm::support {

class RingBuffer {
 public:
  size_t bytes_available() const { return bytes_.size() - taken_; }

  void Reserve(size_t size) { bytes_.reserve(taken_ + size); }

  void Write(const void* data, size_t size) { bytes_.append(static_cast<const char*>(data), size); }

  void Read(void* data, size_t size) {
    taken_ += bytes_.copy(static_cast<char*>(data), size, taken_);
    Tidy();
  }

  template <typename Send>
  size_t ReadWithCallback(Send send, size_t most) {
    size_t sent = send(bytes_.data() + taken_, std::min({most, bytes_available(), kPiece}));
    taken_ += sent;
    Tidy();
    return sent;
  }

  template <typename Receive>
  size_t WriteWithCallback(Receive receive, size_t most) {
    size_t before = bytes_.size();
    bytes_.resize(before + std::min(most, kPiece));
    size_t received = receive(bytes_.data() + before, bytes_.size() - before);
    bytes_.resize(before + received);
    return received;
  }

 private:
  static constexpr size_t kPiece = 1 << 16;  // Each one passes through a Java array.

  // An endpoint empties its queue after each packet, so the bytes never need to wrap around.
  void Tidy() {
    if (taken_ < bytes_.size()) return;
    bytes_.clear();
    taken_ = 0;
  }

  std::string bytes_;
  size_t taken_ = 0;
};

}  // namespace tvm::support
