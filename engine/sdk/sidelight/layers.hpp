// Layers over parameters that the host owns. Their names and layouts are PyTorch's.
#pragma once

#include <sidelight/ops.hpp>
#include <sidelight/setup.hpp>

#include <optional>

namespace sl {

/// The base of a layer: a function of one tensor with a path, by which errors and `--debug` name it.
class Module {
 public:
  explicit Module(const Setup& setup) : scope_(setup.scope()) {}
  virtual ~Module() = default;
  sl_scope scope() const { return scope_; }

  Tensor operator()(const Tensor& x) const {
    return call(x, [&] { return forward(x); });
  }

 protected:
  /// For a call operator with more arguments: runs `body` as this module, on the input `x`.
  template <typename Body>
  Tensor call(const Tensor& x, const Body& body) const {
    detail::check(scope_.table->enter_module(scope_));
    sl_tensor output = body().handle();
    detail::check(scope_.table->leave_module_with_input(scope_, x.handle(), &output));
    return Tensor(output);
  }
  /// False while an evaluation is traced.
  bool training() const { return detail::fact(scope_, "training").as<bool>(); }
  /// True inside a Teacher, which should add no noise.
  bool teaching() const { return detail::fact(scope_, "teaching").as<bool>(); }
  /// As Step's. Only while training.
  Tensor uniform(const Shape& shape) const { return detail::draw(scope_, "uniform", shape); }
  Tensor normal(const Shape& shape) const { return detail::draw(scope_, "normal", shape); }

 private:
  virtual Tensor forward(const Tensor& x) const = 0;

  sl_scope scope_;
};

/// How a linear layer or a convolution starts.
struct LayerStyle {
  bool has_bias = true;
  /// Above 0, weights are normal with this deviation, and biases 0. Otherwise both are uniform within
  /// 1 / sqrt(fan-in), as in PyTorch.
  double deviation = 0;

  Attributes weight_start(int64_t fan_in) const {
    return deviation > 0 ? init::normal(deviation)
                         : init::uniform(1 / std::sqrt(static_cast<double>(fan_in)));
  }
  Attributes bias_start(int64_t fan_in) const {
    return deviation > 0 ? init::constant(0) : weight_start(fan_in);
  }
};

class Linear : public Module {
 public:
  Linear(const Setup& setup, int64_t inputs, int64_t outputs, LayerStyle style = {})
      : Module(setup), weight_(setup.parameter("weight", {outputs, inputs}, style.weight_start(inputs))) {
    if (style.has_bias) {
      bias_ = setup.parameter("bias", {outputs}, style.bias_start(inputs));
    }
  }

  /// [outputs, inputs].
  const Parameter& weight() const { return weight_; }

 private:
  Tensor forward(const Tensor& x) const override {
    const Tensor y = linear(x, weight_);
    return bias_ ? y + *bias_ : y;
  }

  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// The cosine between each row and each of `count` trained directions.
class Prototypes : public Module {
 public:
  Prototypes(const Setup& setup, int64_t inputs, int64_t count)
      : Module(setup),
        weight_(setup.parameter("weight", {count, inputs}, LayerStyle().weight_start(inputs))) {}

  /// [count, inputs].
  const Parameter& weight() const { return weight_; }

 private:
  Tensor forward(const Tensor& x) const override { return linear(unit(x), unit(weight_)); }

  Parameter weight_;
};

struct ConvGeometry {
  int64_t kernel;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t groups = 1;
};

/// A square convolution.
class Conv2d : public Module {
 public:
  Conv2d(const Setup& setup, int64_t inputs, int64_t outputs, ConvGeometry geometry, LayerStyle style)
      : Module(setup),
        geometry_(geometry),
        weight_(setup.parameter("weight",
                                {outputs, inputs / geometry.groups, geometry.kernel, geometry.kernel},
                                style.weight_start(fan_in(inputs)))) {
    if (style.has_bias) {
      bias_ = setup.parameter("bias", {outputs}, style.bias_start(fan_in(inputs)));
    }
  }
  /// For use before batch norm and ReLU: without bias, and padded by half its kernel.
  Conv2d(const Setup& setup, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride = 1)
      : Conv2d(setup, inputs, outputs, {kernel, stride, kernel / 2},
               {false, std::sqrt(2 / static_cast<double>(outputs * kernel * kernel))}) {}

 private:
  int64_t fan_in(int64_t inputs) const {
    return inputs / geometry_.groups * geometry_.kernel * geometry_.kernel;
  }

  Tensor forward(const Tensor& x) const override {
    const Tensor y = conv2d(x, weight_, geometry_.stride, geometry_.padding, geometry_.groups);
    return bias_ ? y + *bias_ : y;
  }

  ConvGeometry geometry_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// Over the last axis of each row.
class LayerNorm : public Module {
 public:
  LayerNorm(const Setup& setup, int64_t width, double epsilon = 1e-6)
      : Module(setup),
        weight_(setup.parameter("weight", {width}, init::constant(1))),
        bias_(setup.parameter("bias", {width}, init::constant(0))),
        epsilon_(epsilon) {}

 private:
  Tensor forward(const Tensor& x) const override { return layer_norm(x, weight_, bias_, epsilon_); }

  Parameter weight_;
  Parameter bias_;
  double epsilon_;
};

/// While training, zeroes a residual branch for a share of the images, and scales it up for the others.
class DropPath : public Module {
 public:
  DropPath(const Setup& setup, double rate) : Module(setup), rate_(rate) {}

 private:
  Tensor forward(const Tensor& x) const override {
    if (rate_ == 0 || !training() || teaching()) {
      return x;
    }
    Shape one_for_each_image(x.rank(), 1);
    one_for_each_image[0] = x.size(0);
    const Tensor draws = uniform(one_for_each_image);
    const Tensor is_kept = equal(clamp(draws, rate_), draws);
    return x * (is_kept / (1 - rate_));
  }

  double rate_;
};

/// What batch norm remembers of its batches, for use in evaluation.
struct RunningStatistics {
  Tensor mean;
  Tensor variance;

  RunningStatistics updated_by(const Normalised& batch, double momentum) const {
    const double rows = static_cast<double>(batch.output.elements()) / static_cast<double>(mean.elements());
    const double unbias = rows / (rows - 1);
    return {(1 - momentum) * mean + momentum * batch.mean,
            (1 - momentum) * variance + momentum * unbias * batch.variance};
  }

  Tensor normalise(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) const {
    const Tensor scale = weight / sqrt(variance + epsilon);
    return x * scale + (bias - mean * scale);
  }
};

/// Over the last axis, so it serves both feature maps and rows of features.
class BatchNorm : public Module {
 public:
  static constexpr double epsilon = 1e-5;
  static constexpr double momentum = 0.1;

  BatchNorm(const Setup& setup, int64_t channels, double starting_weight = 1)
      : Module(setup),
        weight_(setup.parameter("weight", {channels}, init::constant(starting_weight))),
        bias_(setup.parameter("bias", {channels}, init::constant(0))),
        running_mean_(setup.state("running_mean", {channels}, init::constant(0))),
        running_variance_(setup.state("running_var", {channels}, init::constant(1))) {}

 private:
  Tensor forward(const Tensor& x) const override {
    const RunningStatistics running{running_mean_, running_variance_};
    if (!training() || detail::fact(scope(), "frozen_statistics").as<bool>()) {
      return running.normalise(x, weight_, bias_, epsilon);
    }
    const Normalised batch = batch_norm(x, weight_, bias_, epsilon);
    const RunningStatistics updated = running.updated_by(batch, momentum);
    running_mean_.assign(updated.mean);
    running_variance_.assign(updated.variance);
    return batch.output;
  }

  Parameter weight_;
  Parameter bias_;
  State running_mean_;
  State running_variance_;
};

struct MlpStyle {
  bool has_norm = true;
  bool has_last_bias = true;
  /// In place of ReLU.
  bool has_gelu = false;
  /// As LayerStyle's.
  double deviation = 0;

  MlpStyle without_norm() const { return {false, has_last_bias, has_gelu, deviation}; }
  MlpStyle without_last_bias() const { return {has_norm, false, has_gelu, deviation}; }
  MlpStyle transformer_head() const { return {has_norm, has_last_bias, true, 0.02}; }
};

/// Linear layers with batch norm and ReLU between them, numbered as in a PyTorch Sequential.
class Mlp : public Module {
 public:
  Mlp(const Setup& setup, int64_t inputs, const Integers& widths, MlpStyle style = {})
      : Module(setup),
        activation_(style.has_gelu ? gelu : relu),
        width_(widths.empty() ? inputs : widths.back()) {
    for (size_t layer = 0; layer < widths.size(); ++layer) {
      const bool is_last = layer + 1 == widths.size();
      const size_t number = (style.has_norm ? 3 : 2) * layer;
      linears_.emplace_back(setup.child(std::to_string(number)), inputs, widths[layer],
                            LayerStyle{!is_last || style.has_last_bias, style.deviation});
      if (!is_last && style.has_norm) {
        norms_.emplace_back(setup.child(std::to_string(number + 1)), widths[layer]);
      }
      inputs = widths[layer];
    }
  }

  /// Of its output.
  int64_t width() const { return width_; }

 private:
  Tensor forward(const Tensor& x) const override {
    Tensor hidden = x;
    for (size_t layer = 0; layer < linears_.size(); ++layer) {
      hidden = linears_[layer](hidden);
      if (layer + 1 < linears_.size()) {
        hidden = activation_(norms_.empty() ? hidden : norms_[layer](hidden));
      }
    }
    return hidden;
  }

  Tensor (*activation_)(const Tensor&);
  int64_t width_;
  std::vector<Linear> linears_;
  std::vector<BatchNorm> norms_;
};

}  // namespace sl
