#include "graph/host_tensor.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace sidelight {

HostTensor::HostTensor(TensorType type, const Numbers& numbers) : HostTensor(std::move(type)) {
  if (std::ssize(numbers) != type_.elements()) {
    throw Error("{} numbers do not fill the shape {}", numbers.size(), format_shape(shape()));
  }
  visit_dtype(type_.dtype, [&]<typename T>(T) {
    std::ranges::transform(numbers, as<T>().begin(), [](double number) { return static_cast<T>(number); });
  });
}

Numbers HostTensor::numbers() const {
  return visit_dtype(type_.dtype, [&]<typename T>(T) { return Numbers(as<T>().begin(), as<T>().end()); });
}

HostTensor HostTensor::converted_to(DType dtype) const {
  return dtype == type_.dtype ? *this : HostTensor({dtype, shape()}, numbers());
}

bool HostTensor::is_finite() const {
  return visit_dtype(type_.dtype, [&]<typename T>(T) {
    return std::ranges::all_of(as<T>(), [](T number) { return std::isfinite(static_cast<double>(number)); });
  });
}

}  // namespace sidelight
