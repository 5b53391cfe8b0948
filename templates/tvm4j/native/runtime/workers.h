// One set of worker threads for every model and every calling thread. It provides
// TVMBackendParallelLaunch in place of TVM's pool, which exists once for each calling thread.
#pragma once

#include "tvma.h"

namespace tvma {

// While it lives, this thread's kernels follow `options`, and workers stay alert between kernels.
class WorkerScope {
 public:
  explicit WorkerScope(const TvmaOptions& options);
  ~WorkerScope();
  WorkerScope(const WorkerScope&) = delete;
  WorkerScope& operator=(const WorkerScope&) = delete;

 private:
  const TvmaOptions* outer_;
};

}  // namespace tvma
