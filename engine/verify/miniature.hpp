// If a call's inputs repeat along some axes, then so do its outputs. So a small call on one period of each
// tells what the large one must give.
#pragma once

#include <optional>

#include "graph/host_tensor.hpp"

namespace sidelight {

/// How a small tensor repeats to fill a large one. Its axes may merge or split the tensor's own.
struct Tiling {
  struct Axis {
    int64_t size;
    /// At most the size, which it need not divide.
    int64_t period;
  };

  std::vector<Axis> axes;
  /// An axis of an input that the op sums over. The small call weighs each entry by how often it repeats.
  std::optional<size_t> summed_axis;
  /// What the small call's input is multiplied by beforehand, or its output afterwards.
  double factor = 1;
};

struct Miniature {
  OpCall call;
  std::vector<Tiling> inputs;
  std::vector<Tiling> outputs;
};

/// By the op's family. An op that has none stays whole.
Miniature miniature_of(const OpCall& call);

/// One period of each of the large call's outputs, from one period of each of its inputs.
std::vector<HostTensor> expected_periods(const Miniature& miniature, std::vector<HostTensor> inputs);

/// The large tensor, seen as rows along its first axis that is longer than 1.
class RepeatedRows {
 public:
  explicit RepeatedRows(const Tiling& tiling);

  int64_t count() const { return axes_[0].size; }
  int64_t period() const { return axes_[0].period; }
  int64_t row_elements() const;
  /// Its leading rows, from one period.
  HostTensor leading(int64_t rows, const HostTensor& small) const;

 private:
  std::vector<Tiling::Axis> axes_;
};

}  // namespace sidelight
