// Rules that several ops share.
#pragma once

#include "graph/onnx_builder.hpp"
#include "graph/op.hpp"

namespace sidelight {

using Types = std::vector<TensorType>;
using Storage = Precision::Storage;

/// The attribute `axis`, which the first input must have.
int64_t checked_axis(const OpCall& call);
/// The shape rule of an op whose output is like its first input.
Types like_first_input(const OpCall& call, DType real);
/// The in-place rule of an op that reads each element only to make the same element of its first output.
std::vector<InPlace> over_any_equal_input(const OpCall& call);
/// The row rule of an op that treats each row of its output alike, with inputs that may be broadcast.
std::optional<RowUse> row_by_row(const OpCall& call);
/// The same, unless the attribute `axis` is the first.
std::optional<RowUse> unless_along_rows(const OpCall& call);
/// A row rule that holds for every call.
RowRule always(RowUse use);
/// Undoes broadcasting, by summing over the axes that it added or stretched.
Tensor sum_to_shape(const Tensor& x, const Shape& shape);
/// One ONNX op on all inputs. It may take one of the op's attributes, under ONNX's name for it.
OnnxRule onnx_op(const char* op, const char* attribute = nullptr, const char* onnx_attribute = nullptr);

// One for each file in this folder.
void define_elementwise_ops(OpTable& ops);
void define_layout_ops(OpTable& ops);
void define_index_ops(OpTable& ops);
void define_reduction_ops(OpTable& ops);
void define_matrix_ops(OpTable& ops);
void define_image_ops(OpTable& ops);
void define_normalization_ops(OpTable& ops);
void define_attention_ops(OpTable& ops);
void define_update_ops(OpTable& ops);
/// Comes last, because a fused op takes traits from the op that it extends.
void define_planned_ops(OpTable& ops);

}  // namespace sidelight
