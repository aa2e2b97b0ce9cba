#include "experiment/random_inputs.hpp"

#include "base/random.hpp"
#include "plugin/model.hpp"

namespace sidelight {
namespace {

template <typename Real>
void draw_rows(HostTensor& numbers, uint64_t seed, const std::string& name, int64_t step) {
  // Float32 holds multiples of 2^-24 exactly, so no draw rounds up to 1.
  constexpr int64_t levels = int64_t{1} << 24;
  const bool is_normal = name.ends_with(normal_input_suffix);
  const int64_t rows = numbers.shape()[0];
  const size_t length = numbers.as<Real>().size() / rows;
  for (int64_t row = 0; row < rows; ++row) {
    Random random(seed, name, step, row);
    for (Real& number : numbers.as<Real>().subspan(row * length, length)) {
      number =
          is_normal ? static_cast<Real>(random.normal()) : static_cast<Real>(random.below(levels)) / levels;
    }
  }
}

}  // namespace

bool is_random_input(const std::string& name) {
  return name.starts_with(random_input_prefix);
}

void draw_random_input(HostTensor& numbers, uint64_t seed, const std::string& name, int64_t step) {
  (numbers.type().dtype == DType::f64 ? draw_rows<double> : draw_rows<float>)(numbers, seed, name, step);
}

}  // namespace sidelight
