#include <cmath>

#include "base/stop_signal.hpp"
#include "eval/classifiers.hpp"
#include "experiment/optimiser.hpp"

namespace sidelight {
namespace {

/// Shifts and scales columns by the statistics of one matrix.
class ColumnScaler {
 public:
  explicit ColumnScaler(const Matrix& sample) : mean_(sample.columns), scale_(sample.columns) {
    const auto rows = static_cast<double>(sample.rows);
    for (size_t at = 0; at < sample.values.size(); ++at) {
      mean_[at % mean_.size()] += sample.values[at] / rows;
    }
    Numbers variance(sample.columns);
    for (size_t at = 0; at < sample.values.size(); ++at) {
      const double centred = sample.values[at] - mean_[at % mean_.size()];
      variance[at % mean_.size()] += centred * centred / (rows - 1);
    }
    for (size_t column = 0; column < scale_.size(); ++column) {
      // A feature that is constant in the sample taught the probe nothing.
      scale_[column] = variance[column] > 0 ? 1 / (std::sqrt(variance[column]) + 1e-6) : 0;
    }
  }

  Matrix operator()(Matrix matrix) const {
    for (size_t at = 0; at < matrix.values.size(); ++at) {
      const size_t column = at % mean_.size();
      matrix.values[at] = static_cast<float>((matrix.values[at] - mean_[column]) * scale_[column]);
    }
    return matrix;
  }

 private:
  Numbers mean_;
  Numbers scale_;
};

class Probe {
 public:
  Probe(int64_t width, int64_t classes, const Compute& compute)
      : compute_(compute),
        types_{{"weight", {compute.real, {classes, width}}}, {"bias", {compute.real, {classes}}}},
        states_(compute.backend) {}

  void fit(const Matrix& features, const Integers& labels, const ProbeSettings& settings) {
    Tracer tracer(compute_.real);
    const TensorType label_type{DType::i64, {features.rows, 1}};
    const Tensor logits = trace_logits(tracer, features);
    const Tensor loss = -mean(gather(log_softmax(logits), 1, tracer.input("labels", label_type)));
    const Tensors gradients = grad(loss, {read(tracer, "weight"), read(tracer, "bias")});
    trace_update(tracer, {.kind = OptimiserSettings::Kind::adam},
                 {{"weight", gradients[0]}, {"bias", gradients[1]}});
    create_missing_states(tracer.graph(), states_);

    Executor executor({tracer.graph(), compute_.backend}, states_);
    executor.set_input("features", features.to_tensor(compute_.real));
    executor.set_input("labels", {label_type, Numbers(labels.begin(), labels.end())});
    executor.set_scalar(rate_input, settings.learning_rate);
    for (int64_t epoch = 1; epoch <= settings.epochs; ++epoch) {
      throw_if_stop_requested();
      executor.set_scalar(update_count_input, static_cast<double>(epoch));
      executor.run();
    }
  }

  ClassScores logits(const Matrix& features) const {
    Tracer tracer(compute_.real);
    tracer.output("logits", trace_logits(tracer, features));
    Executor executor({tracer.graph(), compute_.backend}, states_);
    executor.set_input("features", features.to_tensor(compute_.real));
    executor.run();
    const Numbers logits = executor.output("logits").numbers();
    const int64_t classes = std::ssize(logits) / features.rows;
    ClassScores scores;
    for (auto row = logits.begin(); row != logits.end(); row += classes) {
      scores.emplace_back(row, row + classes);
    }
    return scores;
  }

 private:
  Tensor read(Tracer& tracer, const std::string& name) const {
    return tracer.read_state(name, types_.at(name));
  }

  Tensor trace_logits(Tracer& tracer, const Matrix& features) const {
    const Tensor x = tracer.input("features", Shape{features.rows, features.columns});
    return linear(x, read(tracer, "weight")) + read(tracer, "bias");
  }

  Compute compute_;
  std::map<std::string, TensorType> types_;
  StateStore states_;
};

}  // namespace

ClassScores linear_probe_scores(const LabelledFeatures& fit, const Matrix& queries,
                                const ProbeSettings& settings, const Compute& compute) {
  const auto scaled = [&](const Matrix& features) {
    return settings.is_unit ? unit_rows(features) : features;
  };
  Matrix sample = scaled(fit.features);
  const ColumnScaler standardize(sample);
  Probe probe(queries.columns, fit.classes, compute);
  probe.fit(standardize(std::move(sample)), fit.labels, settings);
  return probe.logits(standardize(scaled(queries)));
}

}  // namespace sidelight
