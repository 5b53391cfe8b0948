#pragma once

#include <string>

namespace tvm::support {

inline bool StartsWith(const std::string& text, const std::string& start) {
  return text.substr(0, start.size()) == start;
}

}  // namespace tvm::support
