#include "verify/finding.hpp"

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

template <typename Got, typename Want>
double largest_difference(std::span<const Got> got, std::span<const Want> want) {
  double largest = 0;
  for (size_t at = 0; at < got.size(); ++at) {
    const auto a = static_cast<double>(got[at]);
    const auto b = static_cast<double>(want[at]);
    if (const double difference = std::abs(a - b); !std::isnan(difference)) {
      largest = std::max(largest, difference);
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return HUGE_VAL;
    }
  }
  return largest;
}

}  // namespace

double largest_size(const HostTensor& tensor) {
  return visit_dtype(tensor.type().dtype, [&]<typename T>(T) {
    double largest = 0;
    for (const T element : tensor.as<T>()) {
      if (const double size = std::abs(static_cast<double>(element)); size > largest && std::isfinite(size)) {
        largest = size;
      }
    }
    return largest;
  });
}

double relative_error(const HostTensor& got, const HostTensor& want, double least_scale) {
  if (got.type().elements() > want.type().elements()) {
    return HUGE_VAL;
  }
  const double difference = visit_dtype(got.type().dtype, [&]<typename Got>(Got) {
    return visit_dtype(want.type().dtype, [&]<typename Want>(Want) {
      return largest_difference(got.as<Got>(), want.as<Want>());
    });
  });
  if (difference == 0) {
    return 0;
  }
  return is_float(want.type().dtype) ? difference / std::max(largest_size(want), least_scale) : HUGE_VAL;
}

Finding allow_for_kinks(const std::function<Finding(int64_t draw)>& compare) {
  constexpr int64_t draws = 3;
  Finding finding = compare(0);
  for (int64_t draw = 1; draw < draws && !finding.passes() && std::isfinite(finding.error); ++draw) {
    finding = compare(draw);
  }
  return finding;
}

}  // namespace sidelight
