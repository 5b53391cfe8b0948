// Base64 (RFC 4648) on top of another stream. TVM uses it to put tensors in JSON.
#pragma once

#include <tvm/support/io.h>

#include <cstdint>
#include <string_view>

namespace tvm::support {

inline constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

class Base64InStream : public Stream {
 public:
  explicit Base64InStream(Stream* text) : text_(text) {}
  void InitPosition() {}

  size_t Read(void* data, size_t size) override {
    size_t moved = 0;
    for (char digit; moved < size && text_->Read(&digit);) {
      size_t value = kBase64Digits.find(digit);
      if (value == std::string_view::npos) continue;
      bits_ = bits_ << 6 | static_cast<uint32_t>(value);
      count_ += 6;
      if (count_ >= 8) static_cast<uint8_t*>(data)[moved++] = bits_ >> (count_ -= 8);
    }
    return moved;
  }
  size_t Write(const void*, size_t) override { return 0; }

 private:
  Stream* text_;
  uint32_t bits_ = 0;
  int count_ = 0;
};

class Base64OutStream : public Stream {
 public:
  explicit Base64OutStream(Stream* text) : text_(text) {}

  size_t Write(const void* data, size_t size) override {
    for (size_t i = 0; i < size; ++i) {
      bits_ = bits_ << 8 | static_cast<const uint8_t*>(data)[i];
      for (count_ += 8; count_ >= 6;) text_->Write(kBase64Digits[bits_ >> (count_ -= 6) & 63]);
    }
    return size;
  }
  size_t Read(void*, size_t) override { return 0; }

  void Finish() {
    if (count_ == 0) return;
    text_->Write(kBase64Digits[bits_ << (6 - count_) & 63]);
    text_->Write("==", count_ == 2 ? 2 : 1);
    count_ = 0;
  }

 private:
  Stream* text_;
  uint32_t bits_ = 0;
  int count_ = 0;
};

}  // namespace tvm::support
