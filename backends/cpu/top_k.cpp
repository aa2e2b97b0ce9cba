// Two vector passes leave little more than k candidates in a row, and only those are sorted.
#include <hwy/contrib/sort/vqsort.h>

#include <bit>
#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

/// A number that at least k of the row reach. The columns are dealt into groups, and it is the k-th largest
/// of the groups' maxima.
float find_floor(const float* row, int64_t columns, int64_t k, float* maxima, int64_t groups) {
  std::fill_n(maxima, groups, -HUGE_VALF);
  for (int64_t first = 0; first < columns; first += groups) {
    for_each_vector(std::min(groups, columns - first), [=](auto tag, int64_t at) HWY_ATTR {
      const auto value = load(tag, row + first + at);
      const auto so_far = load(tag, maxima + at);
      store(hn::IfThenElse(hn::Gt(value, so_far), value, so_far), tag, maxima + at);
    });
  }
  hwy::VQSelect(maxima, groups, k - 1, hwy::SortDescending());
  return maxima[k - 1];
}

/// Lists the columns that are not below the floor, which includes NaN, and returns their number.
int64_t list_candidates(const float* row, int64_t columns, float floor, uint32_t* candidates) {
  int64_t count = 0;
  for_each_vector(columns, [&](auto tag, int64_t at) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(tag)> numbers;
    const auto is_candidate =
        hn::RebindMask(numbers, hn::Not(hn::Lt(load(tag, row + at), hn::Set(tag, floor))));
    // CompressStore would do both at once, but takes over a hundred cycles on Zen 4.
    hn::StoreU(hn::Compress(hn::Iota(numbers, at), is_candidate), numbers, candidates + count);
    count += static_cast<int64_t>(hn::CountTrue(numbers, is_candidate));
  });
  return count;
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {
namespace {

HWY_EXPORT(find_floor);
HWY_EXPORT(list_candidates);

/// Higher for a larger value, and then for a lower column. NaN counts as infinity.
uint64_t rank_of(float value, uint32_t column) {
  constexpr uint32_t sign = 1U << 31;
  // Adding zero makes -0 equal to 0.
  const auto bits = std::bit_cast<uint32_t>(std::isnan(value) ? HUGE_VALF : value + 0.0F);
  const uint32_t ordered = (bits & sign) != 0 ? ~bits : bits | sign;
  return uint64_t{ordered} << 32 | ~column;
}

/// Leaves the columns of the row's k largest values in `best`, largest first.
void select_largest(const float* row, int64_t columns, int64_t k, int64_t* best, std::byte* workspace) {
  auto* ranks = reinterpret_cast<uint64_t*>(workspace);
  auto* candidates = reinterpret_cast<uint32_t*>(ranks + columns);
  // With four groups for each of the k, about 1.15 k columns reach the floor.
  const int64_t groups = (4 * k + 63) / 64 * 64;
  const float floor = groups < columns ? HWY_DYNAMIC_DISPATCH(find_floor)(
                                             row, columns, k, reinterpret_cast<float*>(workspace), groups)
                                       : -HUGE_VALF;
  const int64_t count = HWY_DYNAMIC_DISPATCH(list_candidates)(row, columns, floor, candidates);
  std::transform(candidates, candidates + count, ranks,
                 [=](uint32_t column) { return rank_of(row[column], column); });
  hwy::VQSort(ranks, count, hwy::SortDescending());
  std::transform(ranks, ranks + k, best, [](uint64_t rank) { return static_cast<uint32_t>(~rank); });
}

Kernel top_k(const OpCall& call) {
  const int64_t columns = call.inputs[0].shape.back();
  const int64_t k = call.integer("k");
  const Split rows(call.inputs[0].elements() / columns, columns);
  const size_t bytes_a_part = align_bytes(columns * (sizeof(uint64_t) + sizeof(uint32_t)));
  const auto run = [=](const Arguments& arguments) {
    rows.run([&](Part part) {
      std::byte* workspace = static_cast<std::byte*>(arguments.workspace) + part.index * bytes_a_part;
      for (int64_t row = part.begin; row < part.end; ++row) {
        const float* values = arguments.input(0) + row * columns;
        int64_t* best = arguments.output<int64_t>(1) + row * k;
        select_largest(values, columns, k, best, workspace);
        std::transform(best, best + k, arguments.output(0) + row * k,
                       [=](int64_t column) { return values[column]; });
      }
    });
  };
  return {run, rows.parts() * bytes_a_part};
}

}  // namespace

void add_top_k_kernel(KernelTable& kernels) {
  kernels["top_k"] = top_k;
}

}  // namespace sidelight::cpu
#endif
