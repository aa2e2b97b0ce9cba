// One parallel pass updates all parameters. LARS reads them once before that, for their norms.
#include "cpu/kernels.hpp"
#include "cpu/split.hpp"
#include "cpu/sums.hpp"
#include "cpu/update_loops.hpp"
#include "graph/update_layout.hpp"

namespace sidelight::cpu {
namespace {

/// Parameters are cut into pieces, so that threads get equal shares whatever their sizes.
struct Piece {
  size_t parameter;
  int64_t begin;
  int64_t length;
};

constexpr int64_t longest_piece = 16384;

std::vector<Piece> cut_into_pieces(const OpCall& call, UpdateLayout layout) {
  std::vector<Piece> pieces;
  for (size_t parameter = 0; parameter < layout.parameters(call); ++parameter) {
    const int64_t elements = call.inputs[layout.weight(parameter)].elements();
    for (int64_t begin = 0; begin < elements; begin += longest_piece) {
      pieces.push_back({parameter, begin, std::min(longest_piece, elements - begin)});
    }
  }
  return pieces;
}

UpdateStretch stretch_of(const Piece& piece, UpdateLayout layout, const Arguments& arguments) {
  UpdateStretch stretch{.length = piece.length,
                        .gradient = arguments.input(layout.gradient(piece.parameter)) + piece.begin,
                        .weight = arguments.input(layout.weight(piece.parameter)) + piece.begin,
                        .new_weight = arguments.output(layout.new_weight(piece.parameter)) + piece.begin};
  for (size_t index = 0; index < layout.buffers; ++index) {
    stretch.buffers[index] = arguments.input(layout.buffer(piece.parameter, index)) + piece.begin;
    stretch.new_buffers[index] = arguments.output(layout.new_buffer(piece.parameter, index)) + piece.begin;
  }
  return stretch;
}

class MomentumUpdate {
 public:
  explicit MomentumUpdate(const OpCall& call)
      : pieces_(cut_into_pieces(call, momentum_layout)),
        split_(std::ssize(pieces_), longest_piece),
        decay_(call.numbers("weight_decay")),
        trust_(call.numbers("trust")),
        momentum_(static_cast<float>(call.number("momentum"))),
        clips_trust_(call.flag("clip_trust")) {}

  size_t workspace_bytes() const { return (trust_.size() + pieces_.size()) * sizeof(Squares); }

  void operator()(const Arguments& arguments) const {
    const Squares* squares = sum_squares(arguments);
    split_.for_each([&](int64_t index) {
      const size_t parameter = pieces_[index].parameter;
      common::MomentumStep step{
          .rate = *arguments.input(UpdateLayout::rate),
          .momentum = momentum_,
          .gradient_scale = *arguments.input(UpdateLayout::gradient_scale),
          .decay = static_cast<float>(decay_[parameter]) * *arguments.input(UpdateLayout::decay_scale)};
      if (trust_[parameter] > 0) {
        step.adapt(trust_[parameter], clips_trust_, std::sqrt(squares[parameter].weight),
                   std::sqrt(squares[parameter].gradient));
      }
      update(step, stretch_of(pieces_[index], momentum_layout, arguments));
    });
  }

 private:
  struct Squares {
    double weight;
    double gradient;
  };

  /// For each parameter; zeros for those without a trust ratio.
  const Squares* sum_squares(const Arguments& arguments) const {
    auto* of_parameters = static_cast<Squares*>(arguments.workspace);
    Squares* of_pieces = of_parameters + trust_.size();
    std::fill_n(of_parameters, trust_.size() + pieces_.size(), Squares{});
    split_.for_each([&](int64_t index) {
      if (trust_[pieces_[index].parameter] > 0) {
        const UpdateStretch stretch = stretch_of(pieces_[index], momentum_layout, arguments);
        of_pieces[index] = {sum_of_squares(stretch.weight, stretch.length),
                            sum_of_squares(stretch.gradient, stretch.length)};
      }
    });
    for (size_t index = 0; index < pieces_.size(); ++index) {
      of_parameters[pieces_[index].parameter].weight += of_pieces[index].weight;
      of_parameters[pieces_[index].parameter].gradient += of_pieces[index].gradient;
    }
    return of_parameters;
  }

  std::vector<Piece> pieces_;
  Split split_;
  Numbers decay_;
  Numbers trust_;
  float momentum_;
  bool clips_trust_;
};

Kernel adam_update(const OpCall& call) {
  const std::vector<Piece> pieces = cut_into_pieces(call, adam_layout);
  const Split split(std::ssize(pieces), longest_piece);
  const common::AdamSettings settings{call.number("beta1"), call.number("beta2"), call.number("epsilon"),
                                      call.flag("decoupled")};
  return {[pieces, split, settings, decay = call.numbers("weight_decay")](const Arguments& arguments) {
    split.for_each([&](int64_t index) {
      const common::AdamStep step(
          settings, decay[pieces[index].parameter] * *arguments.input(UpdateLayout::decay_scale),
          *arguments.input(UpdateLayout::rate), *arguments.input(UpdateLayout::gradient_scale),
          *arguments.input(UpdateLayout::update_count));
      update(step, stretch_of(pieces[index], adam_layout, arguments));
    });
  }};
}

}  // namespace

void add_update_kernels(KernelTable& kernels) {
  kernels["momentum_update"] = [](const OpCall& call) {
    const MomentumUpdate step(call);
    return Kernel{step, step.workspace_bytes()};
  };
  kernels["adam_update"] = adam_update;
}

}  // namespace sidelight::cpu
