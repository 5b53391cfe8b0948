// What a pipeline can do besides calling a model once.
#pragma once

#include <atomic>
#include <functional>

#include "tensors.h"

namespace tvma {

// conditions.cc
bool ConditionHolds(const TvmaStage& stage, const Tensors& slots,
                    const std::atomic<double>* thresholds);

// batches.cc: serves any batch size from the stage's fixed ones.
using CallEntry = std::function<Tensors(const TvmaEntry&, const Tensors&)>;
Tensors RunInBatches(const TvmaStage& stage, const TvmaEntries& entries, Tensors inputs,
                     const CallEntry& call);

// ranking.cc: both work along the last axis.
Tensor Softmax(const Tensor& input);
Tensors TopK(const Tensor& input, int k);

// image.cc
void FillImage(const TvmaImageRecipe& recipe, const TvmaImage& image, const Tensor& tensor);

}  // namespace tvma
