#include "cuda/lowering/geometry.hpp"

namespace sidelight::cuda {
namespace {

/// A longer row is worth several blocks.
constexpr int64_t longest_summed_row = 16384;

Kernel sum(Gpu& gpu, const OpCall& call) {
  const Shape& sizes = call.inputs[0].shape;
  const auto first = sizes.begin() + call.integer("axis");
  const auto rest = first + call.integer("count");
  const Matrices shape{element_count({sizes.begin(), first}), element_count({first, rest}),
                       element_count({rest, sizes.end()})};
  if (shape.columns == 1 && shape.rows <= longest_summed_row) {
    return {
        [&gpu, call, rows = divide_rows({.shape = {shape.count, shape.rows}})](const Arguments& arguments) {
          const Operands tensors{call, arguments};
          gpu.stream.launch_threads(SumRows{rows, tensors.input(0), tensors.output(0)}, threads_for(rows));
        }};
  }
  return at_width_for(shape.columns, [&]<int Width>() {
    Workspace workspace;
    const ColumnSums sums(shape, Width, workspace);
    const auto run = [&gpu, call, sums](const Arguments& arguments) {
      const Operands tensors{call, arguments};
      sums(gpu.stream, arguments, Elements<Width>{tensors.input(0)}, StoreSums{tensors.output(0)});
    };
    return Kernel{run, workspace.bytes()};
  });
}

Kernel softmax(Gpu& gpu, const OpCall& call) {
  return {[&gpu, call, rows = divide_rows(call.inputs[0])](const Arguments& arguments) {
    const Operands tensors{call, arguments};
    gpu.stream.launch_threads(Softmax{.rows = rows,
                                      .x = tensors.input(0),
                                      .scale = 1,
                                      .is_logarithm = call.op == "log_softmax",
                                      .y = tensors.output(0)},
                              threads_for(rows));
  }};
}

Kernel all_reduce(Gpu& gpu, const OpCall& call) {
  return {[&gpu, types = call.inputs](const Arguments& arguments) {
    std::vector<Nccl::Sum> sums;
    sums.reserve(types.size());
    for (size_t index = 0; index < types.size(); ++index) {
      sums.push_back({arguments.inputs[index], arguments.outputs[index],
                      static_cast<size_t>(types[index].elements()), types[index].dtype});
    }
    gpu.nccl.sum(sums);
  }};
}

}  // namespace

void add_reductions(LoweringTable& table) {
  table["sum"] = {sum, always};
  table["all_reduce"] = {all_reduce};
  table["softmax"] = table["log_softmax"] = {softmax, always};
}

}  // namespace sidelight::cuda
