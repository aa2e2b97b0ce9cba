// Batch norm, alone or fused with a residual and ReLU. Each direction reads its tensors once for the
// per-channel sums, and once to write the result.
#include <cmath>

#include "cpu/channel_loops.hpp"
#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

namespace sidelight::cpu {
namespace {

/// Runs the channel loops over one tensor shape on all threads, and lays out their workspace.
class ChannelWalk {
 public:
  ChannelWalk(const TensorType& x, const Ranks& holders)
      : ranks(holders),
        channels(x.shape.back()),
        rows(x.elements() / channels),
        period_(channels * ((least_period + channels - 1) / channels)),
        table_bytes_(align_bytes(period_ * sizeof(float))),
        part_bytes_(2 * table_bytes_ + align_bytes(2 * channels * sizeof(double))),
        split_(rows, channels) {}

  /// Each has as many rows.
  const Ranks& ranks;
  const int64_t channels;
  const int64_t rows;

  double all_rows() const { return static_cast<double>(rows * ranks.count); }
  size_t workspace_bytes() const { return tables * table_bytes_ + split_.parts() * part_bytes_; }

  /// Fills one of the tables with a value for each channel, repeated to the period.
  template <typename ValueOf>
  const float* table(void* workspace, size_t slot, const ValueOf& value_of) const {
    auto* entries = reinterpret_cast<float*>(static_cast<std::byte*>(workspace) + slot * table_bytes_);
    for (int64_t entry = 0; entry < period_; ++entry) {
      entries[entry] = entry < channels ? static_cast<float>(value_of(entry)) : entries[entry - channels];
    }
    return entries;
  }

  template <typename Pass>
  void apply_all(const Pass& pass) const {
    split_.run([&](Part part) { apply(pass, {part.begin * channels, part.end * channels, period_}); });
  }

  struct Totals {
    double first;
    double second;
  };

  /// The pass's two sums for each channel.
  template <typename Pass>
  Totals* sum_all(const Pass& pass, void* workspace) const {
    split_.run([&](Part part) { sum_part(pass, part, workspace); });
    Totals* totals = totals_of(workspace, 0);
    for (int part = 1; part < split_.parts(); ++part) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        totals[channel].first += totals_of(workspace, part)[channel].first;
        totals[channel].second += totals_of(workspace, part)[channel].second;
      }
    }
    return totals;
  }

 private:
  static constexpr size_t tables = 5;
  /// Narrow rows are taken several at a time, so that vectors are full and sums do not wait on each other.
  static constexpr int64_t least_period = 128;
  /// Float sums are moved into doubles before they grow enough to lose digits.
  static constexpr int64_t periods_a_sum = 64;

  std::byte* scratch_of(void* workspace, int part) const {
    return static_cast<std::byte*>(workspace) + tables * table_bytes_ + part * part_bytes_;
  }
  Totals* totals_of(void* workspace, int part) const {
    return reinterpret_cast<Totals*>(scratch_of(workspace, part) + 2 * table_bytes_);
  }

  template <typename Pass>
  void sum_part(const Pass& pass, Part part, void* workspace) const {
    std::byte* scratch = scratch_of(workspace, part.index);
    const Sums sums{reinterpret_cast<float*>(scratch), reinterpret_cast<float*>(scratch + table_bytes_)};
    Totals* totals = totals_of(workspace, part.index);
    std::fill_n(totals, channels, Totals{});

    const int64_t end = part.end * channels;
    for (int64_t begin = part.begin * channels; begin < end; begin += periods_a_sum * period_) {
      std::fill_n(sums.first, period_, 0.0F);
      std::fill_n(sums.second, period_, 0.0F);
      accumulate(pass, {begin, std::min(begin + periods_a_sum * period_, end), period_}, sums);
      for (int64_t repeat = 0; repeat < period_; repeat += channels) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          totals[channel].first += sums.first[repeat + channel];
          totals[channel].second += sums.second[repeat + channel];
        }
      }
    }
  }

  int64_t period_;
  size_t table_bytes_;
  size_t part_bytes_;
  Split split_;
};

Source optional_source(const OpCall& call, const Arguments& arguments, size_t index) {
  return index < arguments.inputs.size() ? source(call, arguments, index) : Source();
}

auto values_of(const float* per_channel) {
  return [per_channel](int64_t channel) { return per_channel[channel]; };
}

/// Every op takes its scale from here, so that all agree to the bit on where a ReLU's input is positive.
auto scales_of(const float* weight, const float* variance, double epsilon) {
  return [=](int64_t channel) { return weight[channel] / std::sqrt(variance[channel] + epsilon); };
}

/// A mean over a few rows. Sums taken around it give the variance in one pass without cancellation.
float rough_mean(const ChannelWalk& walk, Source x, int64_t channel) {
  constexpr int64_t samples = 7;
  float total = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const Source value = x + ((2 * sample + 1) * walk.rows / (2 * samples) * walk.channels + channel);
    total += value.is_bf16() ? float{*value.as<BFloat16>()} : *value.as<float>();
  }
  return total / samples;
}

void normalise(const ChannelWalk& walk, const OpCall& call, const Arguments& arguments, const float* mean,
               const float* variance, Source residual) {
  void* workspace = arguments.workspace;
  walk.apply_all(ScalePass{
      .x = source(call, arguments, 0),
      .residual = residual,
      .centre = walk.table(workspace, 0, values_of(mean)),
      .scale = walk.table(workspace, 1, scales_of(arguments.input(1), variance, call.number("epsilon"))),
      .shift = walk.table(workspace, 2, values_of(arguments.input(2))),
      .has_relu = call.op.ends_with("_relu"),
      .y = target(call, arguments, 0)});
}

/// Sums around this rank's centre become those of all ranks, around a centre that they share.
const float* join_moments(const ChannelWalk& walk, ChannelWalk::Totals* totals, const float* centre,
                          void* workspace) {
  const auto rows = static_cast<double>(walk.rows);
  for (int64_t channel = 0; channel < walk.channels; ++channel) {
    const double shift = centre[channel];
    totals[channel].second += shift * (2 * totals[channel].first + rows * shift);
    totals[channel].first += rows * shift;
  }
  walk.ranks.sum(totals, 2 * walk.channels, DType::f64);
  return walk.table(workspace, 0, [](int64_t) { return 0; });
}

void batch_norm(const ChannelWalk& walk, const OpCall& call, const Arguments& arguments) {
  const Source x = source(call, arguments, 0);
  float* mean = arguments.output(1);
  float* variance = arguments.output(2);

  const float* centre =
      walk.table(arguments.workspace, 0, [&](int64_t channel) { return rough_mean(walk, x, channel); });
  auto* totals = walk.sum_all(MomentsPass{x, centre}, arguments.workspace);
  if (walk.ranks.count > 1) {
    centre = join_moments(walk, totals, centre, arguments.workspace);
  }
  const double rows = walk.all_rows();
  for (int64_t channel = 0; channel < walk.channels; ++channel) {
    const double offset = totals[channel].first / rows;
    mean[channel] = static_cast<float>(centre[channel] + offset);
    variance[channel] = static_cast<float>(std::max(totals[channel].second / rows - offset * offset, 0.0));
  }
  normalise(walk, call, arguments, mean, variance, optional_source(call, arguments, 3));
}

void batch_norm_apply(const ChannelWalk& walk, const OpCall& call, const Arguments& arguments) {
  normalise(walk, call, arguments, arguments.input(3), arguments.input(4),
            optional_source(call, arguments, 5));
}

void batch_norm_grad(const ChannelWalk& walk, const OpCall& call, const Arguments& arguments) {
  void* workspace = arguments.workspace;
  const double epsilon = call.number("epsilon");
  const Source x = source(call, arguments, 1);
  const float* mean = walk.table(workspace, 0, values_of(arguments.input(3)));
  const float* scale = walk.table(workspace, 1, scales_of(arguments.input(2), arguments.input(4), epsilon));

  MaskedGradient gradient{.first = source(call, arguments, 0), .second = optional_source(call, arguments, 6)};
  if (call.op.ends_with("_from_x")) {
    gradient.scale = scale;
    gradient.shift = walk.table(workspace, 2, values_of(arguments.input(5)));
  } else {
    gradient.y = optional_source(call, arguments, 5);
  }
  const Target masked = arguments.outputs.size() > 3 ? target(call, arguments, 3) : Target();
  auto* totals = walk.sum_all(GradientSumsPass{gradient, x, mean, masked}, workspace);
  walk.ranks.sum(totals, 2 * walk.channels, DType::f64);

  const auto variance_of = [&](int64_t channel) { return arguments.input(4)[channel] + epsilon; };
  for (int64_t channel = 0; channel < walk.channels; ++channel) {
    arguments.output(1)[channel] =
        static_cast<float>(totals[channel].second / std::sqrt(variance_of(channel)));
    arguments.output(2)[channel] = static_cast<float>(totals[channel].first);
  }

  const double rows = walk.all_rows();
  const auto x_scale_of = [&](int64_t channel) {
    return -scale[channel] * totals[channel].second / (rows * variance_of(channel));
  };
  const auto shift_of = [&](int64_t channel) { return -scale[channel] * totals[channel].first / rows; };
  walk.apply_all(InputGradientPass{.gradient = masked ? MaskedGradient{.first = masked} : gradient,
                                   .x = x,
                                   .mean = mean,
                                   .gradient_scale = scale,
                                   .x_scale = walk.table(workspace, 3, x_scale_of),
                                   .shift = walk.table(workspace, 4, shift_of),
                                   .result = target(call, arguments, 0)});
}

void scale_shift(const ChannelWalk& walk, const OpCall& call, const Arguments& arguments) {
  void* workspace = arguments.workspace;
  walk.apply_all(ScalePass{.x = source(call, arguments, 0),
                           .residual = optional_source(call, arguments, 3),
                           .centre = walk.table(workspace, 0, [](int64_t) { return 0; }),
                           .scale = walk.table(workspace, 1, values_of(arguments.input(1))),
                           .shift = walk.table(workspace, 2, values_of(arguments.input(2))),
                           .has_relu = call.op.ends_with("_relu"),
                           .y = target(call, arguments, 0)});
}

bool has_f32_per_channel(const OpCall& call) {
  return std::ranges::none_of(
      call.inputs, [](const TensorType& type) { return type.rank() == 1 && type.dtype == DType::bf16; });
}

}  // namespace

void add_normalization_kernels(KernelTable& kernels, Bf16Rules& bf16, const Ranks& ranks) {
  const auto add = [&](auto* run, std::initializer_list<const char*> ops) {
    for (const char* op : ops) {
      kernels[op] = [run, &ranks](const OpCall& call) {
        const ChannelWalk walk(call.inputs[0], ranks_of(call, ranks));
        return Kernel{std::bind_front(run, walk, call), walk.workspace_bytes()};
      };
      bf16[op] = has_f32_per_channel;
    }
  };
  add(batch_norm, {"batch_norm", "batch_norm_relu"});
  add(batch_norm_apply, {"batch_norm_apply", "batch_norm_apply_relu"});
  add(batch_norm_grad, {"batch_norm_grad", "batch_norm_relu_grad", "batch_norm_relu_grad_from_x"});
  add(scale_shift, {"scale_shift", "scale_shift_relu"});
}

}  // namespace sidelight::cpu
