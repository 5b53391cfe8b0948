// Compiles OpenCL programs, through a cache on disk.
#pragma once

#include <memory>

#include "driver.h"

namespace tvma::cl {

using Owned = std::unique_ptr<void, Status (*)(Handle)>;

// Throws, with the start of the compiler's log, if it does not compile.
Owned BuildProgram(const std::string& source);

}  // namespace tvma::cl
