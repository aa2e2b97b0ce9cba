// An encoder as a method sees it, and a call of it as the encoder's own plugin does.
#pragma once

#include <sidelight/frame.hpp>
#include <sidelight/ops.hpp>

#include <algorithm>

namespace sl {

/// What an encoder with tokens hides of each image. Patches are numbered row by row from 0. Indices are
/// [batch, count], or [1, count] for the same in every image, and name no patch twice. Any may be left unset.
struct TokenMask {
  /// All other patches are dropped. The output `tokens` has this order.
  Tensor keep;
  /// These patches become `replacement` [width], but keep their positions.
  Tensor replace;
  Tensor replacement;

  static TokenMask keeping(const Tensor& indices) { return {indices, {}, {}}; }
  static TokenMask replacing(const Tensor& indices, const Tensor& token) { return {{}, indices, token}; }
};

/// How many patches are left when a share is masked: rounded down, but at least one.
inline int64_t unmasked_count(int64_t patches, double masked_share) {
  // Without the slack, a tenth of 100 would be 9.
  return std::max<int64_t>(static_cast<int64_t>(static_cast<double>(patches) * (1 - masked_share) + 1e-9), 1);
}

/// What one call of an encoder has given. Asking for an output that it lacks is an error.
class EncoderOutputs {
 public:
  explicit EncoderOutputs(const detail::Frame& frame) : frame_(frame) {}

  /// [batch, width].
  Tensor features() const { return need("features"); }
  /// [batch, height, width, channels], before pooling.
  Tensor map() const { return need("map"); }
  /// [batch, patches, width], without a class token.
  Tensor tokens() const { return need("tokens"); }
  /// Of a frozen teacher: [batch, height, width, 1], the weights by which its lens pools `map`, with a mean
  /// of 1 in each image. All are 1 without a lens.
  Tensor heat() const { return need("heat"); }
  /// Patches at several depths, the deepest last. Each is laid out as `map` or as `tokens`.
  Tensors levels() const {
    need("levels");
    return frame_.get("levels");
  }

 private:
  Tensor need(const std::string& name) const {
    const Tensors found = frame_.get(name);
    if (found.empty()) {
      throw Error("it needs an encoder with the output '" + name + "'; choose another encoder.plugin");
    }
    return found[0];
  }

  detail::Frame frame_;
};

/// The encoder that the manifest names.
class Encoder {
 public:
  explicit Encoder(sl_scope scope) : scope_(scope) {}
  sl_scope scope() const { return scope_; }

  /// The number of features.
  int64_t width() const { return detail::fact(scope_, "width").as<int64_t>(); }
  /// The channels of the output `tokens`.
  int64_t token_width() const { return detail::fact(scope_, "token_width").as<int64_t>(); }
  /// The side of a token's patch in pixels; 0 if the encoder has no tokens.
  int64_t patch_size() const { return detail::fact(scope_, "patch").as<int64_t>(); }
  /// The number of patches in each of these images.
  int64_t patch_count(const Tensor& images) const {
    if (patch_size() == 0) {
      throw Error("masking needs an encoder with tokens, and the manifest's has none");
    }
    return std::max<int64_t>((images.size(1) / patch_size()) * (images.size(2) / patch_size()), 1);
  }

  /// Images to [batch, width] features.
  Tensor operator()(const Tensor& images, const TokenMask& mask = {}) const {
    return outputs(images, mask).features();
  }

  EncoderOutputs outputs(const Tensor& images, const TokenMask& mask = {}) const {
    sl_frame* handle = nullptr;
    detail::check(scope_.table->create_frame(scope_, &handle));
    const detail::Frame frame(scope_, handle);
    frame.put("images", {images});
    if (mask.keep.defined()) {
      frame.put("keep", {mask.keep});
    }
    if (mask.replace.defined()) {
      frame.put("replace", {mask.replace, mask.replacement});
    }
    detail::check(scope_.table->call_encoder(scope_, handle));
    return EncoderOutputs(frame);
  }

 private:
  sl_scope scope_;
};

/// One call of an encoder while it is traced.
class EncoderCall {
 public:
  explicit EncoderCall(const detail::Frame& frame) : frame_(frame) {}

  /// Normalised, as [batch, height, width, channels].
  Tensor images() const { return frame_.get("images").at(0); }
  /// `features` [batch, width] is required; `map` and `tokens` are optional.
  void output(const char* name, const Tensor& tensor) const { frame_.put(name, {tensor}); }
  /// The optional output `levels`, which the lens reads: patches at three depths, the deepest last. They are
  /// all maps, on any grids, or all tokens. What no plan reads costs nothing.
  void output_levels(const Tensors& levels) const { frame_.put("levels", levels); }
  /// What `export` writes in place of a state, so that other libraries compute the same on images of this
  /// size. It must not depend on their pixels.
  void export_state(const std::string& name, const Tensor& value) const {
    output(("exported_state." + name).c_str(), value);
  }
  /// The value that an option of integers has for those states. A single integer has no axes.
  void export_option(const std::string& name, const Tensor& value) const {
    output(("exported_option." + name).c_str(), value);
  }

  // An encoder that calls Setup::set_patch_size passes its [batch, patches, width] tokens through these two,
  // which apply the caller's TokenMask: `replace` before it adds positions, and `keep` after.

  Tensor replace(const Tensor& tokens) const {
    const Tensors given = frame_.get("replace");
    if (given.empty()) {
      return tokens;
    }
    const Tensor chosen = token_flags(given[0], tokens.size(1));
    return (1 - chosen) * tokens + chosen * given[1];
  }
  Tensor keep(const Tensor& tokens) const {
    const Tensors given = frame_.get("keep");
    return given.empty() ? tokens : pick_tokens(tokens, given[0]);
  }

 private:
  detail::Frame frame_;
};

}  // namespace sl
