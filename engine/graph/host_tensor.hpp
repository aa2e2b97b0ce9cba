#pragma once

#include <span>
#include <string_view>

#include "graph/types.hpp"

namespace sidelight {

/// Numbers in the process's own memory, on their way to or from a backend or a file.
class HostTensor {
 public:
  HostTensor() = default;
  /// Zeros.
  explicit HostTensor(TensorType type) : type_(std::move(type)), bytes_(type_.bytes()) {}
  /// Converts the numbers to the type's dtype.
  HostTensor(TensorType type, const Numbers& numbers);

  const TensorType& type() const { return type_; }
  const Shape& shape() const { return type_.shape; }
  std::byte* data() { return bytes_.data(); }
  const std::byte* data() const { return bytes_.data(); }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(data()), bytes_.size()}; }

  /// `T` must be the type of the elements.
  template <typename T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(data()), bytes_.size() / sizeof(T)};
  }
  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data()), bytes_.size() / sizeof(T)};
  }

  Numbers numbers() const;
  HostTensor converted_to(DType dtype) const;
  bool is_finite() const;
  bool operator==(const HostTensor&) const = default;

 private:
  TensorType type_;
  std::vector<std::byte> bytes_;
};

using NamedTensors = std::map<std::string, HostTensor>;

}  // namespace sidelight
