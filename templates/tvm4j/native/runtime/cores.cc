#include "cores.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace tvma {
namespace {

// 0 when the kernel does not say.
long TopFrequency(int core) {
  const char* folder = getenv("TVM_ANDROID_CPU_DIR");
  char text[PATH_MAX];
  snprintf(text, sizeof(text), "%s/cpu%d/cpufreq/cpuinfo_max_freq",
           folder ? folder : "/sys/devices/system/cpu", core);
  FILE* file = fopen(text, "re");
  if (!file) return 0;
  long frequency = fgets(text, sizeof(text), file) ? strtol(text, nullptr, 10) : 0;
  fclose(file);
  return frequency;
}

std::array<CoreSet, 3> Survey() {
  // Android moves an app between sets of cores as it comes to the front, so today's mask says
  // little there. On a desktop the process's mask is the user's choice.
  cpu_set_t allowed;
#ifdef __ANDROID__
  bool restricted = false;
#else
  bool restricted = sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0;
#endif
  std::vector<std::pair<int, long>> cores;
  long slowest = LONG_MAX;
  long installed = std::clamp<long>(sysconf(_SC_NPROCESSORS_CONF), 1, CPU_SETSIZE);
  for (int core = 0; core < (restricted ? CPU_SETSIZE : installed); ++core) {
    if (restricted && !CPU_ISSET(core, &allowed)) continue;
    cores.emplace_back(core, TopFrequency(core));
    if (cores.back().second > 0) slowest = std::min(slowest, cores.back().second);
  }
  std::array<CoreSet, 3> sets{};
  for (auto [core, frequency] : cores) {
    for (TvmaCores kind : {kTvmaAllCores, frequency > slowest ? kTvmaBigCores : kTvmaLittleCores}) {
      CPU_SET(core, &sets[kind].mask);
      ++sets[kind].count;
    }
  }
  if (sets[kTvmaBigCores].count == 0) sets[kTvmaBigCores] = sets[kTvmaAllCores];
  return sets;
}

}  // namespace

const CoreSet& CoresOf(TvmaCores kind) {
  static const std::array<CoreSet, 3> sets = Survey();
  return sets[kind];
}

}  // namespace tvma
