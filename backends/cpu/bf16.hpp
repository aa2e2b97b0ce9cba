// What kernels need in order to take bf16 tensors beside float32 ones.
#pragma once

#include <map>
#include <type_traits>

#include "runtime/backend.hpp"

namespace sidelight::cpu {

/// For each op, whether its kernel takes a call in which some tensors are bf16. An op without a rule takes
/// none.
using Bf16Rules = std::map<std::string, bool (*)(const OpCall&)>;

/// The rule of a kernel that takes every call that runtime/precision.hpp describes.
inline bool any_mixture(const OpCall& /*call*/) {
  return true;
}

/// A pointer to float32 or bf16 numbers. A loop that is bound by memory can branch on the type at each
/// vector for free, so it need not be compiled for every mixture.
template <typename Byte>
class FloatPointer {
 public:
  using Void = std::conditional_t<std::is_const_v<Byte>, const void, void>;
  template <typename T>
  using Typed = std::conditional_t<std::is_const_v<Byte>, const T, T>;

  FloatPointer() = default;
  FloatPointer(Void* data, DType dtype) : data_(static_cast<Byte*>(data)), is_bf16_(dtype == DType::bf16) {}
  // NOLINTBEGIN(google-explicit-constructor): these stand in for plain pointers.
  FloatPointer(Typed<float>* data) : FloatPointer(data, DType::f32) {}
  FloatPointer(Typed<BFloat16>* data) : FloatPointer(data, DType::bf16) {}
  operator FloatPointer<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {data_, dtype()};
  }
  // NOLINTEND(google-explicit-constructor)

  bool is_bf16() const { return is_bf16_; }
  DType dtype() const { return is_bf16_ ? DType::bf16 : DType::f32; }
  explicit operator bool() const { return data_ != nullptr; }

  template <typename T>
  Typed<T>* as() const {
    return reinterpret_cast<Typed<T>*>(data_);
  }

  FloatPointer operator+(int64_t elements) const {
    FloatPointer moved = *this;
    moved.data_ += elements * (is_bf16_ ? 2 : 4);
    return moved;
  }

 private:
  Byte* data_ = nullptr;
  bool is_bf16_ = false;
};

using Source = FloatPointer<const std::byte>;
using Target = FloatPointer<std::byte>;

inline Source source(const OpCall& call, const Arguments& arguments, size_t input) {
  return {arguments.inputs[input], call.inputs[input].dtype};
}

inline Target target(const OpCall& call, const Arguments& arguments, size_t output) {
  return {arguments.outputs[output], call.outputs[output].dtype};
}

/// Copies a run on the calling thread. Narrowing rounds to the nearest, a tie to even, and keeps NaN.
void convert(Source from, int64_t count, Target to);

}  // namespace sidelight::cpu
