#pragma once

#include <set>

#include "experiment/experiment.hpp"
#include "formats/safetensors.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {

/// One case of a file of golden vectors, on one backend. Keys are looked up under the case, then file-wide.
class GoldenCase : public Computation {
 public:
  GoldenCase(const SafetensorsReader& file, std::string case_name, Backend& on);

  const std::string name;

  bool has(const std::string& key) const;
  HostTensor tensor(const std::string& key) const;
  /// One entry along the first axis.
  HostTensor tensor_at(const std::string& key, int64_t index) const;
  /// The rest of each key that starts with the prefix.
  std::vector<std::string> keys_under(const std::string& prefix) const;

  bool has_setting(const std::string& setting) const;
  std::string text(const std::string& setting) const;
  double number(const std::string& setting) const { return std::stod(text(setting)); }
  int64_t integer(const std::string& setting) const { return std::stoll(text(setting)); }
  Numbers numbers(const std::string& setting) const;

  /// The graph input for `in.NAME`.
  Tensor in(const std::string& input_name);
  /// Makes `grad.NAME` the gradient of that tensor.
  void stands_for(const std::string& input_name, const Tensor& tensor) {
    differentiable_[input_name] = tensor;
  }
  /// The state for `weight.NAME`, loaded under another name.
  void load_state(const std::string& weight_name, const std::string& state);

  /// Outputs `out.y`, and the gradients of the sum of y * `in.dy`.
  void output_with_gradients(const Tensor& y);
  /// Outputs each `grad.NAME` that the case has, for inputs and loaded states.
  void output_gradients(const Tensor& scalar);

  /// Runs the graph and compares each output with the tensor of its name.
  void check_outputs();
  void check(const std::string& key, const Numbers& got);
  /// The expected tensors that were never compared.
  std::vector<std::string> unchecked() const;

 private:
  const SafetensorsReader& file_;
  std::map<std::string, Tensor> differentiable_;
  std::set<std::string> checked_;
};

/// Calls `test` for each case on each backend, and fails if it leaves an expected tensor unchecked.
void for_each_case(const std::string& file_stem, const std::function<void(GoldenCase&)>& test);

inline Tensor to_channels_last(const Tensor& x) {
  return x.rank() == 4 ? permute(x, {0, 2, 3, 1}) : x;
}
inline Tensor to_channels_first(const Tensor& x) {
  return x.rank() == 4 ? permute(x, {0, 3, 1, 2}) : x;
}

/// A manifest with plugins but no images, changed by KEY=VALUE overrides.
Manifest golden_manifest(const std::vector<std::string>& overrides);

}  // namespace sidelight::testing
