// Seeded inputs for one pass of a convolution, with the result that plain float64 loops give.
#pragma once

#include <string>
#include <vector>

#include "cpu/product/shape.hpp"
#include "runtime/backend.hpp"

namespace sidelight::cpu {

class ConvOracle {
 public:
  ConvOracle(const ConvShape& shape, ConvPass pass);

  /// The op call that asks for this pass.
  const OpCall& call() const { return call_; }
  /// Names the pass and the shape, for a failure's message.
  std::string description() const;
  /// Runs the kernel on an output and a workspace full of NaN, and checks that it stays inside both.
  std::vector<float> run(const Kernel& kernel) const;
  /// The largest error beyond one rounding to bf16, if the result is bf16, as a share of the largest expected
  /// value. Infinite if the result holds a NaN.
  double error_of(const std::vector<float>& result) const;

 private:
  OpCall call_;
  int64_t batches_;
  /// Whether each batch has a second input of its own.
  bool has_pairs_;
  std::vector<float> first_;
  std::vector<float> second_;
  std::vector<double> expected_;
};

}  // namespace sidelight::cpu
