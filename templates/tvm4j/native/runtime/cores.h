// Which of the CPU's cores are big and which are little.
#pragma once

#include <sched.h>

#include "tvma.h"

namespace tvma {

struct CoreSet {
  cpu_set_t mask;
  int count;
};

// The slowest cluster is little and the rest are big. Cores that are all alike count as both.
const CoreSet& CoresOf(TvmaCores kind);

}  // namespace tvma
