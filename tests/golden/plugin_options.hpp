// Manifest overrides from a case's settings.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "golden_case.hpp"

namespace sidelight::testing {

using Overrides = std::vector<std::string>;

inline std::string assign(const char* key, double value) {
  return fmt::format("{}={}", key, value);
}

/// In the files side rows may sit anywhere; the engine has them last.
class RowOrder {
 public:
  explicit RowOrder(const GoldenCase& golden) {
    const Numbers is_side = golden.tensor("in.is_side").numbers();
    for (const double wanted : {0, 1}) {
      for (size_t row = 0; row < is_side.size(); ++row) {
        if (is_side[row] == wanted) {
          rows_.push_back(static_cast<double>(row));
        }
      }
    }
    side_share_ = static_cast<double>(std::ranges::count(is_side, 1)) / static_cast<double>(is_side.size());
  }

  Overrides overrides() const {
    return {fmt::format("train.batch_size={}", rows_.size()), "data.side.path=absent",
            assign("data.side.ratio", side_share_)};
  }

  Tensor main_first(GoldenCase& golden, const Tensor& x) const {
    Shape shape(x.rank(), 1);
    shape[0] = x.size(0);
    return gather(x, 0, golden.index_input(shape, rows_));
  }

  /// The reverse, for a matrix.
  Tensor as_in_file(GoldenCase& golden, const Tensor& x) const {
    return scatter_add(x, 0, golden.index_input({x.size(0), 1}, rows_), x.size(0));
  }

 private:
  Numbers rows_;
  double side_share_;
};

inline void add_barlow_options(const GoldenCase& golden, Overrides& overrides) {
  overrides.push_back("method.off_diagonal=" + golden.text("off_diag"));
  overrides.push_back("method.scale=" + golden.text("scale"));
}

}  // namespace sidelight::testing
