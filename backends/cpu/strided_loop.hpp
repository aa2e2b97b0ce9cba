#pragma once

#include <array>

#include "cpu/split.hpp"
#include "graph/types.hpp"

namespace sidelight::cpu {

/// The strides with which a tensor of shape `from` is read when it is broadcast to `to`.
inline Integers broadcast_strides(const Shape& from, const Shape& to) {
  Integers strides = strides_of(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    strides[axis] = from[axis] == 1 ? 0 : strides[axis];
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

/// Walks several tensors together over one shape, each with its own strides, in runs that are as long as
/// their layouts allow.
template <size_t Tensors>
class StridedLoop {
 public:
  using Offsets = std::array<int64_t, Tensors>;

  enum class Threads { all, one };

  StridedLoop(const Shape& shape, const std::array<Integers, Tensors>& strides,
              Threads threads = Threads::all)
      : split_(element_count(shape), threads == Threads::all ? 1 : 0) {
    for (size_t index = shape.size(); index-- > 0;) {
      Axis axis{.size = shape[index]};
      for (size_t tensor = 0; tensor < Tensors; ++tensor) {
        axis.strides[tensor] = strides[tensor][index];
      }
      if (!axes_.empty() && axes_.back().is_continued_by(axis)) {
        axes_.back().size *= axis.size;
      } else if (axis.size > 1) {
        axes_.push_back(axis);
      }
    }
    if (axes_.empty()) {
      axes_.push_back({.size = 1});
    }
  }

  /// How far each tensor moves from one element of a run to the next.
  const Offsets& steps() const { return axes_[0].strides; }

  /// Calls `work(offsets, length)` for each run.
  template <typename Work>
  void for_each_run(const Work& work) const {
    const int64_t run_length = axes_[0].size;
    split_.run([&](Part part) {
      for (int64_t position = part.begin; position < part.end;) {
        const int64_t length = std::min(run_length - position % run_length, part.end - position);
        work(offsets_at(position), length);
        position += length;
      }
    });
  }

 private:
  struct Axis {
    int64_t size;
    Offsets strides{};

    bool is_continued_by(const Axis& outer) const {
      return std::ranges::equal(strides, outer.strides,
                                [&](int64_t inner, int64_t next) { return inner * size == next; });
    }
  };

  Offsets offsets_at(int64_t position) const {
    Offsets offsets{};
    for (const Axis& axis : axes_) {
      for (size_t tensor = 0; tensor < Tensors; ++tensor) {
        offsets[tensor] += position % axis.size * axis.strides[tensor];
      }
      position /= axis.size;
    }
    return offsets;
  }

  /// Innermost first.
  std::vector<Axis> axes_;
  Split split_;
};

}  // namespace sidelight::cpu
