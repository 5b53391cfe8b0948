// Sends TVM's log to logcat, or to stderr where there is none.
#include <dlfcn.h>
#include <tvm/runtime/logging.h>

#include <cstdio>

namespace tvm::runtime::detail {

void LogFatalImpl(const std::string&, int, const std::string& message) {
  throw ffi::Error("InternalError", message, "");
}

void LogMessageImpl(const std::string&, int, [[maybe_unused]] int level,
                    const std::string& message) {
  // Loading an executable warns once for each constant, though nothing is wrong.
  if (message.rfind("Scope ", 0) == 0) return;
#ifdef __ANDROID__
  // Opened on demand, so that the library also loads from a system root without liblog's needs.
  static void* liblog = dlopen("liblog.so", RTLD_NOW);
  if (void* write = liblog ? dlsym(liblog, "__android_log_write") : nullptr) {
    constexpr int kInfo = 4, kWarn = 5;
    reinterpret_cast<int (*)(int, const char*, const char*)>(write)(
        level >= TVM_LOG_LEVEL_WARNING ? kWarn : kInfo, "TVM", message.c_str());
    return;
  }
#endif
  fprintf(stderr, "TVM: %s\n", message.c_str());
}

}  // namespace tvm::runtime::detail
