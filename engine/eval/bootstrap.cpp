#include "eval/bootstrap.hpp"

#include <algorithm>
#include <cmath>

#include "base/parallel.hpp"
#include "base/random.hpp"

namespace sidelight {

std::vector<Metrics> bootstrap(const Scorer& scorer, const Integers& groups, int64_t count, int threads) {
  const int64_t group_count = std::ranges::max(groups) + 1;
  if (group_count < 2) {
    return {};
  }
  // About a minute's work.
  constexpr int64_t most_ranked = 20'000'000'000;
  const bool with_auc = scorer.images() * scorer.class_count() <= most_ranked / std::max<int64_t>(count, 1);
  std::vector<Metrics> resampled(count);
  for_each_index(count, threads, [&](int64_t resample) {
    Random random(0, "bootstrap", resample);
    Numbers draws(group_count);
    for (int64_t draw = 0; draw < group_count; ++draw) {
      ++draws[random.below(group_count)];
    }
    resampled[resample] = scorer.measure(select_items(draws, groups), with_auc);
  });
  return resampled;
}

Interval central_interval(Numbers values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) {
    return {NAN, NAN};
  }
  std::ranges::sort(values);
  const auto percentile = [&](double share) {
    const double place = share * static_cast<double>(values.size() - 1);
    const auto below = static_cast<size_t>(place);
    return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                     place - std::floor(place));
  };
  return {percentile(0.025), percentile(0.975)};
}

}  // namespace sidelight
