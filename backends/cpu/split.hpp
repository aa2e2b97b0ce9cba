#pragma once

#include <omp.h>

#include <algorithm>
#include <cstdint>

namespace sidelight::cpu {

/// One thread's share of a range of items.
struct Part {
  int index;
  int64_t begin;
  int64_t end;
};

/// A fixed division of items among threads, so that sums are added up in the same order in every run.
class Split {
 public:
  /// Work of fewer elements than this is done sooner than a thread is woken.
  static constexpr int64_t least_elements_a_part = 8192;

  Split(int64_t items, int64_t elements_an_item)
      : items_(items),
        parts_(static_cast<int>(std::clamp<int64_t>(items * elements_an_item / least_elements_a_part, 1,
                                                    std::min<int64_t>(items, omp_get_max_threads())))) {}

  int parts() const { return parts_; }

  /// `work` must not throw.
  template <typename Work>
  void run(const Work& work) const {
    if (parts_ == 1) {
      work(Part{0, 0, items_});
      return;
    }
#pragma omp parallel for schedule(static)
    for (int index = 0; index < parts_; ++index) {
      work(Part{index, items_ * index / parts_, items_ * (index + 1) / parts_});
    }
  }

  /// Calls `work` with each item.
  template <typename Work>
  void for_each(const Work& work) const {
    run([&](Part part) {
      for (int64_t item = part.begin; item < part.end; ++item) {
        work(item);
      }
    });
  }

 private:
  int64_t items_;
  int parts_;
};

}  // namespace sidelight::cpu
