#pragma once

#include <functional>
#include <optional>
#include <span>

#include "manifest/settings.hpp"
#include "weights/state_declaration.hpp"

namespace sidelight {

constexpr const char* weights_prefix_key = "encoder.weights_prefix";

/// Pretrained weights, whatever file they come from.
struct StoredWeights {
  /// For errors.
  std::string file;
  std::map<std::string, Shape> shapes;
  /// What the file or its config says about the network.
  Attributes settings;
  std::function<HostTensor(const std::string& name)> read;
  /// For each channel of the run's images, the one of the stem that is for it, or -1 for a band that an RGB
  /// stem lacks. Empty for their own order.
  Integers channel_order;

  /// Whether any tensor has such a name. '*' stands for any text.
  bool has(std::string_view pattern) const;
  /// Only the tensors whose names start with that text and a dot, without those.
  StoredWeights under(const std::string& prefix) const;
};

/// Stored weights under the names that one encoder gives them.
class WeightMap {
 public:
  /// `stored` must outlive the map and the states that it starts.
  explicit WeightMap(const StoredWeights& stored);

  /// See sl::Weights. Several patterns join their tensors, and no `to` drops them.
  void rename(const std::vector<std::string>& from, const std::optional<std::string>& to);
  /// Empty if there is no such tensor.
  Shape shape(const std::string& name) const;
  const Attributes& settings() const { return stored_.settings; }

  /// Makes all the states of the encoder at `path` start from the weights. `stem` names the convolution that
  /// reads the images. Refuses weights that do not fit exactly, and options that contradict them.
  void start(std::span<StateDeclaration> states, const std::string& path, const std::string& stem,
             const Settings& settings) const;
  /// For a layer that a method puts after the encoder, which only weights from a run like it have.
  void start_if_they_fit(std::span<StateDeclaration> states, const std::string& path) const;

 private:
  /// One stored tensor, or several that lie end to end along the first axis. A later one without a name is
  /// zeros.
  using Parts = std::vector<std::string>;

  void start_state(StateDeclaration& state, const std::string& path, const std::string& stem = "") const;
  Shape shape_of(const Parts& parts) const;
  std::vector<std::string> find_misfits(std::span<const StateDeclaration> states, const std::string& path,
                                        const std::string& stem) const;

  const StoredWeights& stored_;
  std::map<std::string, Parts> tensors_;
};

}  // namespace sidelight
