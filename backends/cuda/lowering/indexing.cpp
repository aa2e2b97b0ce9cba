#include "cuda/kernels/indexing.hpp"

#include <bit>
#include <utility>

#include "cuda/kernels/top_k.hpp"
#include "cuda/lowering/mapping.hpp"

namespace sidelight::cuda {
namespace {

/// Ranking takes the square of a row's length, so longer rows are cut down to k first.
constexpr int64_t longest_ranked_row = 512;

template <typename Bits>
Kernel gather_of(Gpu& gpu, const OpCall& call) {
  const int64_t axis = call.integer("axis");
  const TensorType& output = call.outputs[0];
  View x = dense_view(call.inputs[0]);
  const IndexedAxis indexed{call.inputs[0].shape[axis], std::exchange(x.strides[axis], 0),
                            gpu.stream.fault()};
  const Walk walk =
      walk_over(output.shape, {dense_view(output), x, broadcast_view(call.inputs[1], output.shape)});
  return {[&gpu, walk, indexed](const Arguments& arguments) {
    gpu.stream.launch_threads(Gather<Bits>{walk, indexed, arguments.input<Bits>(0),
                                           arguments.input<int64_t>(1), arguments.output<Bits>(0)},
                              walk.positions);
  }};
}

Kernel gather(Gpu& gpu, const OpCall& call) {
  switch (size_of(call.inputs[0].dtype)) {
    case 1:
      return gather_of<uint8_t>(gpu, call);
    case 2:
      return gather_of<uint16_t>(gpu, call);
    case 4:
      return gather_of<uint32_t>(gpu, call);
    default:
      return gather_of<uint64_t>(gpu, call);
  }
}

Kernel scatter_add(Gpu& gpu, const OpCall& call) {
  const int64_t axis = call.integer("axis");
  const TensorType& x = call.inputs[0];
  const View output = dense_view(call.outputs[0]);
  const View indices = broadcast_view(call.inputs[1], x.shape);
  Shape lines = x.shape;
  const int64_t entries = std::exchange(lines[axis], 1);
  const ScatterAdd planned{.walk = walk_over(lines, {output, dense_view(x), indices}),
                           .axis = {call.outputs[0].shape[axis], output.strides[axis], gpu.stream.fault()},
                           .entries = entries,
                           .index_stride = indices.strides[axis]};
  return {[&gpu, planned, clear = Mapping::fill(call.outputs[0], 0)](const Arguments& arguments) {
    clear(gpu.stream, arguments.outputs[0]);
    ScatterAdd body = planned;
    body.x = arguments.input(0);
    body.indices = arguments.input<int64_t>(1);
    body.output = arguments.output(0);
    gpu.stream.launch_threads(body, body.walk.positions);
  }};
}

Kernel top_k(Gpu& gpu, const OpCall& call) {
  const int64_t k = call.integer("k");
  const int64_t columns = call.inputs[0].shape.back();
  const int64_t rows = call.inputs[0].elements() / columns;
  const bool selects = columns > longest_ranked_row && k < columns;
  const auto run = [=, &gpu](const Arguments& arguments) {
    const RowOrder order{arguments.input(0), columns, std::bit_width(static_cast<uint64_t>(columns))};
    auto* candidates = selects ? static_cast<int64_t*>(arguments.workspace) : nullptr;
    if (selects) {
      gpu.stream.launch(SelectTop{order, k, candidates}, {rows});
    }
    const int64_t in_row = selects ? k : columns;
    gpu.stream.launch_threads(
        RankTop{order, rows, k, candidates, in_row, arguments.output(0), arguments.output<int64_t>(1)},
        rows * in_row);
  };
  return {run, selects ? call.outputs[1].bytes() : 0};
}

}  // namespace

void add_indexing(LoweringTable& table) {
  table["gather"] = {gather};
  table["scatter_add"] = {scatter_add};
  table["top_k"] = {top_k};
}

}  // namespace sidelight::cuda
