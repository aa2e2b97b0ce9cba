// The reference backend is the oracle for the others: plain loops in double, sharing no formula with them.
#pragma once

#include "runtime/host_backend.hpp"

namespace sidelight::reference {

/// A tensor of any dtype, read and written as doubles.
class Array {
 public:
  Array(const void* data, const TensorType& type) : data_(const_cast<void*>(data)), type_(&type) {}

  const Shape& shape() const { return type_->shape; }
  int64_t size(int64_t axis) const { return shape()[axis < 0 ? axis + type_->rank() : axis]; }
  int64_t elements() const { return type_->elements(); }

  double operator[](int64_t offset) const {
    return visit_dtype(type_->dtype, [&]<typename T>(T) {
      return static_cast<double>(static_cast<const T*>(data_)[offset]);
    });
  }
  void set(int64_t offset, double value) const {
    visit_dtype(type_->dtype, [&]<typename T>(T) { static_cast<T*>(data_)[offset] = static_cast<T>(value); });
  }
  void fill(double value) const;

  /// Broadcasts: the index may have more axes, and any position along an axis of size 1.
  int64_t offset_of(const Integers& index) const;
  double at(const Integers& index) const { return (*this)[offset_of(index)]; }

 private:
  void* data_;
  const TensorType* type_;
};

struct Operands {
  const OpCall& call;
  std::vector<Array> in;
  std::vector<Array> out;
};

/// Makes a function of the operands into an entry of the kernel table.
KernelTable::mapped_type plain(std::function<void(const Operands&)> compute);

/// Visits every index of the shape in row-major order, with its offset.
void for_each_position(const Shape& shape, const std::function<void(const Integers&, int64_t)>& visit);

void add_elementwise_kernels(KernelTable& kernels);
void add_layout_kernels(KernelTable& kernels);
void add_reduction_kernels(KernelTable& kernels);
void add_matrix_kernels(KernelTable& kernels);
void add_image_kernels(KernelTable& kernels);
void add_normalization_kernels(KernelTable& kernels, const Ranks& ranks);
void add_attention_kernels(KernelTable& kernels);
void add_update_kernels(KernelTable& kernels);

}  // namespace sidelight::reference
