// Runs the plan's stages in order. Tensors pass between them by reference.
#include <tvm/runtime/memory/memory_manager.h>

#include <algorithm>

#include "model.h"
#include "stages.h"
#include "workers.h"

namespace tvma {
namespace {

template <typename Action>
auto InStage(const TvmaStage& stage, Action action) {
  try {
    return action();
  } catch (const ffi::Error& error) {
    throw ffi::Error(error.kind(), "Stage '" + std::string(stage.name) + "': " + error.message(),
                     "");
  }
}

Tensors RunStep(int32_t stage, const Tensors& inputs, TvmaStep step, void* context) {
  if (!step) TVM_FFI_THROW(RuntimeError) << "it is written in Java, and there is no JVM";
  std::vector<TVMFFIObjectHandle> given, taken(tvma_plan.stages.items[stage].outputs.size);
  for (const Tensor& input : inputs) given.push_back(HandleOf(input));
  TVM_FFI_CHECK_SAFE_CALL(step(context, stage, given.data(), taken.data()));
  Tensors outputs;
  for (TVMFFIObjectHandle output : taken) {
    outputs.push_back(Borrow(output));
    TVMFFIObjectDecRef(output);
  }
  return outputs;
}

// Ones, because a model may divide by its input. Sizes that vary are 1, or the entry's batch.
Tensor MadeUpInput(const TvmaPort& port, const TvmaEntry& entry) {
  std::vector<int64_t> shape(port.type.shape, port.type.shape + std::max(port.type.ndim, 0));
  std::replace(shape.begin(), shape.end(), int64_t{-1}, int64_t{1});
  if (port.batch_axis >= 0) shape[port.batch_axis] = entry.batch;
  Tensor tensor = NewTensor(shape, port.type.dtype.bits ? port.type.dtype : kFloat32);
  WithElements(tensor, [&](auto* values) { std::fill_n(values, tensor.numel(), 1); });
  return tensor;
}

class Pipeline : public ffi::Object {
 public:
  explicit Pipeline(const TvmaOptions& options)
      : options(options), thresholds(tvma_plan.thresholds.size) {
    std::copy_n(tvma_plan.thresholds.items, thresholds.size(), thresholds.begin());
    for (const TvmaBuild& build : Each(tvma_plan.builds)) models_.push_back(Model::Of(build));
  }

  ~Pipeline() {
    models_.clear();
    tvm::runtime::MemoryManager::Clear();
  }

  static Pipeline& From(TVMFFIObjectHandle handle) {
    return *ffi::details::ObjectUnsafe::RawObjectPtrFromUnowned<Pipeline>(
        static_cast<TVMFFIObject*>(handle));
  }

  void Load() {
    for (const TvmaStage& stage : Each(tvma_plan.stages)) {
      for (const TvmaEntry& entry : Each(stage.entries)) {
        InStage(stage, [&] { models_[entry.build]->Load(); });
      }
    }
  }

  void WarmUp() {
    Load();
    WorkerScope workers(options);
    for (const TvmaStage& stage : Each(tvma_plan.stages)) {
      for (const TvmaEntry& entry : Each(stage.entries)) {
        Tensors inputs;
        for (const TvmaPort& port : Each(stage.inputs)) inputs.push_back(MadeUpInput(port, entry));
        try {
          models_[entry.build]->Call(entry, inputs);
        } catch (const ffi::Error&) {
          // A model may reject made-up data. It is loaded, and a real run reports real faults.
        }
      }
    }
  }

  void Run(Tensors& slots, int64_t* nanoseconds, TvmaStep step, void* context) {
    WorkerScope workers(options);
    Tensors inputs;
    for (int32_t number = 0; number < tvma_plan.stages.size; ++number) {
      const TvmaStage& stage = tvma_plan.stages.items[number];
      nanoseconds[number] = -1;
      inputs.clear();
      for (const TvmaPort& port : Each(stage.inputs)) inputs.push_back(slots[port.slot]);
      InStage(stage, [&] {
        auto present = [](const Tensor& tensor) { return tensor.defined(); };
        if (!std::all_of(inputs.begin(), inputs.end(), present)) return;
        if (!ConditionHolds(stage, slots, thresholds.data())) return;
        int64_t start = Now();
        Tensors outputs = stage.kind == kTvmaJava ? RunStep(number, inputs, step, context)
                                                  : RunNative(stage, inputs);
        for (int i = 0; i < stage.outputs.size; ++i) {
          slots[stage.outputs.items[i].slot] = std::move(outputs[i]);
        }
        nanoseconds[number] = Now() - start;
      });
      for (int32_t slot = 0; slot < tvma_plan.slots; ++slot) {
        if (tvma_plan.last_use.items[slot] == number) slots[slot] = Tensor();
      }
    }
  }

  const TvmaOptions options;
  std::vector<std::atomic<double>> thresholds;

 private:
  Tensors RunNative(const TvmaStage& stage, const Tensors& inputs) {
    if (stage.kind == kTvmaSoftmax) return {Softmax(inputs[0])};
    if (stage.kind == kTvmaTopK) return TopK(inputs[0], stage.k);
    auto call = [&](const TvmaEntry& entry, const Tensors& arguments) {
      Tensors outputs = models_[entry.build]->Call(entry, arguments);
      if (outputs.size() != static_cast<size_t>(stage.outputs.size)) {
        TVM_FFI_THROW(RuntimeError)
            << "the model gave " << outputs.size() << " outputs, not " << stage.outputs.size;
      }
      return outputs;
    };
    const TvmaEntry& first = stage.entries.items[0];
    return first.batch ? RunInBatches(stage, inputs, call) : call(first, inputs);
  }

  std::vector<std::unique_ptr<Model>> models_;
};

}  // namespace
}  // namespace tvma

using tvma::Pipeline;

int tvma_open(const TvmaOptions* options, TVMFFIObjectHandle* pipeline) {
  TVM_FFI_SAFE_CALL_BEGIN();
  auto opened = tvm::ffi::make_object<Pipeline>(*options);
  if (!options->lazy) opened->Load();
  *pipeline = tvm::ffi::details::ObjectUnsafe::MoveObjectPtrToTVMFFIObjectPtr(std::move(opened));
  TVM_FFI_SAFE_CALL_END();
}

int tvma_run(TVMFFIObjectHandle pipeline, const TVMFFIObjectHandle* inputs,
             TVMFFIObjectHandle* outputs, int64_t* nanoseconds, TvmaStep step, void* context) {
  TVM_FFI_SAFE_CALL_BEGIN();
  tvma::Tensors slots(tvma_plan.slots);
  std::transform(inputs, inputs + tvma_plan.inputs, slots.begin(), tvma::Borrow);
  Pipeline::From(pipeline).Run(slots, nanoseconds, step, context);
  for (int32_t slot : tvma::Each(tvma_plan.outputs)) *outputs++ = tvma::Release(slots[slot]);
  TVM_FFI_SAFE_CALL_END();
}

int tvma_warm_up(TVMFFIObjectHandle pipeline) {
  TVM_FFI_SAFE_CALL_BEGIN();
  Pipeline::From(pipeline).WarmUp();
  TVM_FFI_SAFE_CALL_END();
}

void tvma_set_threshold(TVMFFIObjectHandle pipeline, int32_t index, double value) {
  Pipeline::From(pipeline).thresholds[index] = value;
}

int tvma_fill_image(TVMFFIObjectHandle pipeline, int32_t input, const TvmaImage* image,
                    TVMFFIObjectHandle tensor) {
  TVM_FFI_SAFE_CALL_BEGIN();
  tvma::WorkerScope workers(Pipeline::From(pipeline).options);
  tvma::FillImage(*tvma_plan.images[input], *image, tvma::Borrow(tensor));
  TVM_FFI_SAFE_CALL_END();
}
