#include <algorithm>
#include <cmath>
#include <numeric>

#include "stages.h"

namespace tvma {
namespace {

// Calls `use` with each row's number and values.
void ForEachRow(const Tensor& input,
                const std::function<void(int64_t, std::vector<double>&)>& use) {
  std::vector<double> row(input.size(input.ndim() - 1));
  int64_t rows = row.empty() ? 0 : input.numel() / row.size();
  for (int64_t number = 0; number < rows; ++number) {
    WithElements(input, [&](auto* values) {
      for (size_t i = 0; i < row.size(); ++i) {
        row[i] = static_cast<double>(values[number * row.size() + i]);
      }
    });
    use(number, row);
  }
}

}  // namespace

Tensor Softmax(const Tensor& input) {
  Tensor output = NewTensor(input.shape(), kFloat32);
  ForEachRow(input, [&](int64_t number, std::vector<double>& row) {
    double largest = *std::max_element(row.begin(), row.end());
    double sum = 0;
    for (double& value : row) sum += value = std::exp(static_cast<float>(value - largest));
    float* out = reinterpret_cast<float*>(DataOf(output)) + number * row.size();
    for (double value : row) *out++ = value / sum;
  });
  return output;
}

// Ties keep their order, and NaN ranks last.
Tensors TopK(const Tensor& input, int k) {
  std::vector<int64_t> shape = ShapeOf(input);
  std::vector<int32_t> order(shape.back());
  shape.back() = k = std::min<int64_t>(k, shape.back());
  Tensors outputs{NewTensor(shape, kFloat32), NewTensor(shape, {kDLInt, 32, 1})};
  ForEachRow(input, [&](int64_t number, std::vector<double>& row) {
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int32_t a, int32_t b) {
      if (std::isnan(row[a]) != std::isnan(row[b])) return std::isnan(row[b]);
      return row[a] > row[b] || (!(row[a] < row[b]) && a < b);
    });
    for (int i = 0; i < k; ++i) {
      reinterpret_cast<float*>(DataOf(outputs[0]))[number * k + i] = row[order[i]];
      reinterpret_cast<int32_t*>(DataOf(outputs[1]))[number * k + i] = order[i];
    }
  });
  return outputs;
}

}  // namespace tvma
