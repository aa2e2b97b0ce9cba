// Kernels that go over many tensors in one launch: squared norms, the optimisers and weighted sums.
#pragma once

#include "common/update.hpp"
#include "cuda/kernels/floats.hpp"
#include "cuda/kernels/reduce.hpp"

namespace sidelight::cuda {

/// A block takes one piece of one tensor.
constexpr int64_t piece_elements = 8192;

constexpr int64_t pieces_in(int64_t elements) {
  return (elements + piece_elements - 1) / piece_elements;
}

/// As many tensors as fit in a kernel's arguments. An Entry has `elements`.
template <typename Entry>
struct TensorList {
  static constexpr int capacity = 40;

  struct Piece {
    int tensor;
    int64_t begin;
    int64_t end;
  };

  int size = 0;
  std::array<Entry, capacity> entries{};
  /// With one more at the end.
  std::array<int, capacity + 1> first_piece{};

  SIDELIGHT_DEVICE Piece piece(int index) const {
    int tensor = 0;
    while (first_piece[tensor + 1] <= index) {
      ++tensor;
    }
    const int64_t begin = (index - first_piece[tensor]) * piece_elements;
    const int64_t end = begin + piece_elements;
    return {tensor, begin, end < entries[tensor].elements ? end : entries[tensor].elements};
  }
};

struct Squared {
  int64_t elements;
  const float* values;
  /// The sum of squares of each piece.
  double* pieces;
};

struct SquarePieces {
  using Shared = Slots<double>;
  TensorList<Squared> list;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const auto piece = list.piece(thread.column);
    const Squared& tensor = list.entries[piece.tensor];
    float squares = 0;
    for (int64_t at = piece.begin + thread.index; at < piece.end; at += default_block_threads) {
      squares += tensor.values[at] * tensor.values[at];
    }
    const double total = reduce(shared, thread, whole_block(thread), double{squares});
    if (thread.index == 0) {
      tensor.pieces[piece.begin / piece_elements] = total;
    }
  }
};

struct PieceSum {
  int64_t elements;
  const double* pieces;
  float* total;
};

/// A block for each entry.
struct AddPieces {
  using Shared = Slots<double>;
  TensorList<PieceSum> list;

  SIDELIGHT_DEVICE void operator()(Thread thread, Shared& shared) const {
    const PieceSum& entry = list.entries[thread.column];
    double sum = 0;
    for (int64_t at = thread.index; at < entry.elements; at += default_block_threads) {
      sum += entry.pieces[at];
    }
    sum = reduce(shared, thread, whole_block(thread), sum);
    if (thread.index == 0) {
      *entry.total = static_cast<float>(sum);
    }
  }
};

struct Parameter {
  int64_t elements;
  const float* gradient;
  /// The weight, then the optimiser's buffers.
  std::array<const float*, 3> before;
  std::array<float*, 3> after;
  float decay;
  float trust;
  /// Of the weight and the gradient. Only with a trust ratio.
  const float* squared_norms;
};

/// In device memory, because a graph keeps the arguments that it was captured with.
struct StepScalars {
  const float* rate;
  const float* gradient_scale;
  const float* update_count;
  const float* decay_scale;
};

struct MomentumUpdate {
  TensorList<Parameter> list;
  StepScalars scalars;
  float momentum;
  bool clips_trust;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const auto piece = list.piece(thread.column);
    const Parameter& parameter = list.entries[piece.tensor];
    common::MomentumStep step{*scalars.rate, momentum, *scalars.gradient_scale,
                              parameter.decay * *scalars.decay_scale};
    if (parameter.trust > 0) {
      step.adapt(parameter.trust, clips_trust, sqrtf(parameter.squared_norms[0]),
                 sqrtf(parameter.squared_norms[1]));
    }
    for (int64_t at = piece.begin + thread.index; at < piece.end; at += default_block_threads) {
      const auto updated = step(parameter.gradient[at], {parameter.before[0][at], parameter.before[1][at]});
      parameter.after[0][at] = updated.weight;
      parameter.after[1][at] = updated.velocity;
    }
  }
};

struct AdamUpdate {
  TensorList<Parameter> list;
  StepScalars scalars;
  common::AdamSettings settings;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const auto piece = list.piece(thread.column);
    const Parameter& parameter = list.entries[piece.tensor];
    if (piece.begin + thread.index >= piece.end) {
      return;
    }
    const common::AdamStep step(settings, parameter.decay * *scalars.decay_scale, *scalars.rate,
                                *scalars.gradient_scale, *scalars.update_count);
    for (int64_t at = piece.begin + thread.index; at < piece.end; at += default_block_threads) {
      const auto updated = step(parameter.gradient[at],
                                {parameter.before[0][at], parameter.before[1][at], parameter.before[2][at]});
      parameter.after[0][at] = updated.weight;
      parameter.after[1][at] = updated.first;
      parameter.after[2][at] = updated.second;
    }
  }
};

/// `b` need not exist.
struct WeightedSum {
  int64_t elements;
  Floats a;
  Floats b;
  float a_weight;
  float b_weight;
  Floats result;
};

struct WeightedSums {
  TensorList<WeightedSum> list;
  /// If it is given, each result lies that share of the way from a to b instead.
  const float* share;

  SIDELIGHT_DEVICE void operator()(Thread thread) const {
    const auto piece = list.piece(thread.column);
    const WeightedSum& sum = list.entries[piece.tensor];
    for (int64_t at = piece.begin + thread.index; at < piece.end; at += default_block_threads) {
      const float a = sum.a[at];
      const float b = sum.b.exists() ? sum.b[at] : 0;
      sum.result.set(at, share != nullptr ? a + *share * (b - a) : sum.a_weight * a + sum.b_weight * b);
    }
  }
};

SIDELIGHT_KERNEL(WeightedSums)
SIDELIGHT_KERNEL(AdamUpdate)
SIDELIGHT_KERNEL(AddPieces)
SIDELIGHT_KERNEL(MomentumUpdate)
SIDELIGHT_KERNEL(SquarePieces)

}  // namespace sidelight::cuda
