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
    detail::check(scope_.table->enter_module(scope_));
    sl_tensor output = forward(x).handle();
    detail::check(scope_.table->leave_module(scope_, &output));
    return Tensor(output);
  }

 protected:
  /// False while an evaluation is traced.
  bool training() const { return detail::fact(scope_, "training").as<bool>(); }

 private:
  virtual Tensor forward(const Tensor& x) const = 0;

  sl_scope scope_;
};

class Linear : public Module {
 public:
  Linear(const Setup& setup, int64_t inputs, int64_t outputs, bool has_bias = true)
      : Module(setup), weight_(setup.parameter("weight", {outputs, inputs}, start(inputs))) {
    if (has_bias) {
      bias_ = setup.parameter("bias", {outputs}, start(inputs));
    }
  }

 private:
  static Attributes start(int64_t inputs) {
    return init::uniform(1 / std::sqrt(static_cast<double>(inputs)));
  }

  Tensor forward(const Tensor& x) const override {
    const Tensor y = linear(x, weight_);
    return bias_ ? y + *bias_ : y;
  }

  Parameter weight_;
  std::optional<Parameter> bias_;
};

/// A square convolution without bias, padded by half its kernel.
class Conv2d : public Module {
 public:
  Conv2d(const Setup& setup, int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride = 1)
      : Module(setup),
        weight_(setup.parameter("weight", {outputs, inputs, kernel, kernel},
                                init::normal(std::sqrt(2 / static_cast<double>(outputs * kernel * kernel))))),
        stride_(stride),
        padding_(kernel / 2) {}

 private:
  Tensor forward(const Tensor& x) const override { return conv2d(x, weight_, stride_, padding_); }

  Parameter weight_;
  int64_t stride_;
  int64_t padding_;
};

/// What batch norm remembers of its batches, for use in evaluation.
struct RunningStatistics {
  Tensor mean;
  Tensor variance;

  RunningStatistics updated_by(const Normalized& batch, double momentum) const {
    const double rows = static_cast<double>(batch.output.elements()) / static_cast<double>(mean.elements());
    const double unbias = rows / (rows - 1);
    return {(1 - momentum) * mean + momentum * batch.mean,
            (1 - momentum) * variance + momentum * unbias * batch.variance};
  }

  Tensor normalize(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) const {
    const Tensor scale = weight / sqrt(variance + epsilon);
    return x * scale + (bias - mean * scale);
  }
};

/// Over the last axis, so it serves both feature maps and rows of features.
class BatchNorm : public Module {
 public:
  static constexpr double epsilon = 1e-5;
  static constexpr double momentum = 0.1;

  BatchNorm(const Setup& setup, int64_t channels)
      : Module(setup),
        weight_(setup.parameter("weight", {channels}, init::constant(1))),
        bias_(setup.parameter("bias", {channels}, init::constant(0))),
        running_mean_(setup.state("running_mean", {channels}, init::constant(0))),
        running_variance_(setup.state("running_var", {channels}, init::constant(1))) {}

 private:
  Tensor forward(const Tensor& x) const override {
    const RunningStatistics running{running_mean_, running_variance_};
    if (!training()) {
      return running.normalize(x, weight_, bias_, epsilon);
    }
    const Normalized batch = batch_norm(x, weight_, bias_, epsilon);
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

  MlpStyle without_norm() const { return {false, has_last_bias}; }
  MlpStyle without_last_bias() const { return {has_norm, false}; }
};

/// Linear layers with batch norm and ReLU between them, numbered as in a PyTorch Sequential.
class Mlp : public Module {
 public:
  Mlp(const Setup& setup, int64_t inputs, const Integers& widths, MlpStyle style = {}) : Module(setup) {
    for (size_t layer = 0; layer < widths.size(); ++layer) {
      const bool is_last = layer + 1 == widths.size();
      const size_t number = (style.has_norm ? 3 : 2) * layer;
      linears_.emplace_back(setup.child(std::to_string(number)), inputs, widths[layer],
                            !is_last || style.has_last_bias);
      if (!is_last && style.has_norm) {
        norms_.emplace_back(setup.child(std::to_string(number + 1)), widths[layer]);
      }
      inputs = widths[layer];
    }
  }

 private:
  Tensor forward(const Tensor& x) const override {
    Tensor hidden = x;
    for (size_t layer = 0; layer < linears_.size(); ++layer) {
      hidden = linears_[layer](hidden);
      if (layer + 1 < linears_.size()) {
        hidden = relu(norms_.empty() ? hidden : norms_[layer](hidden));
      }
    }
    return hidden;
  }

  std::vector<Linear> linears_;
  std::vector<BatchNorm> norms_;
};

}  // namespace sl
