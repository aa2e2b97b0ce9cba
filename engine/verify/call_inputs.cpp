#include "verify/call_inputs.hpp"

#include <algorithm>

#include "runtime/precision.hpp"
#include "verify/oracle.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight {
namespace {

class InputMaker {
 public:
  InputMaker(const OpCall& call, const OpCall& large) : call_(call), large_(large), random_(0, call.op) {}

  std::vector<HostTensor> make() && {
    const OpDefinition& op = definition_of(call_);
    // Off centre, so that sums and means are not mere rounding.
    const bool is_summed = op.family == OpFamily::sum || is_normalisation(call_);
    inputs_.resize(call_.inputs.size());
    for (size_t index = 0; index < inputs_.size(); ++index) {
      fill(index, is_summed ? -1 : -1.7, is_summed ? 2 : 1.7);
    }
    if (op.family == OpFamily::gather || op.family == OpFamily::scatter) {
      const TensorType& indexed = (op.family == OpFamily::gather ? large_.inputs : large_.outputs)[0];
      fill_whole_numbers(1, indexed.shape[call_.integer("axis")]);
    } else if (op.family == OpFamily::augmentation) {
      make_images();
    }
    if (op.make_valid != nullptr) {
      inputs_ = on_reference(call_, inputs_, [&](Tracer&, Tensors x) {
        op.make_valid(x, call_.attributes);
        return x;
      });
      for (size_t index = 0; index < inputs_.size(); ++index) {
        inputs_[index] = inputs_[index].converted_to(call_.inputs[index].dtype);
      }
    }
    return std::move(inputs_);
  }

 private:
  /// In a call with bf16, all are numbers that it holds, so that a kernel loses nothing by rounding an input.
  void fill(size_t index, double low, double high) {
    const bool is_narrow = has_bf16(call_);
    inputs_[index] = HostTensor(call_.inputs[index]);
    if (!is_float(call_.inputs[index].dtype)) {
      fill_whole_numbers(index, 256);
      return;
    }
    visit_dtype(call_.inputs[index].dtype, [&]<typename T>(T) {
      std::ranges::generate(inputs_[index].as<T>(), [&] {
        const double number = random_.uniform(low, high);
        return static_cast<T>(is_narrow ? double{BFloat16(number)} : number);
      });
    });
  }

  void fill_whole_numbers(size_t index, int64_t count) {
    visit_dtype(call_.inputs[index].dtype, [&]<typename T>(T) {
      std::ranges::generate(inputs_[index].as<T>(),
                            [&] { return static_cast<T>(static_cast<double>(random_.below(count))); });
    });
  }

  void make_images() {
    const TensorType& type = call_.inputs[0];
    const double range = pixel_range({type.shape[1], type.shape[2], type.shape[3], type.dtype});
    inputs_[0] = random_images(type, random_);
    inputs_[1] = varied_draws(type, random_);
    fill(2, 0.4 * range, 0.6 * range);
    fill(3, 0.2 * range, 0.3 * range);
  }

  const OpCall& call_;
  const OpCall& large_;
  Random random_;
  std::vector<HostTensor> inputs_;
};

}  // namespace

std::vector<HostTensor> valid_inputs(const OpCall& call, const OpCall& large) {
  return InputMaker(call, large).make();
}

HostTensor varied_draws(const TensorType& images, Random& random) {
  const ImageShape source{images.shape[1], images.shape[2], images.shape[3], images.dtype};
  HostTensor draws(draws_type(images.shape[0]));
  for (int64_t row = 0; row < images.shape[0]; ++row) {
    // Each stage is on in two rows of three, so that three images already show it on, off and beside each
    // other stage.
    ViewSettings view{.brightness_reach = 1};
    view.stage("blur").numbers = {0.5, 2};
    for (int64_t stage = 0; stage < std::ssize(view.stages); ++stage) {
      view.stages[stage].probability = (row + stage) % 3 == 0 ? 0 : 1;
    }
    draws.as<AugmentDraw>()[row] = draw_augmentation(view, source, random);
  }
  return draws;
}

}  // namespace sidelight
