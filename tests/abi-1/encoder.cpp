// Uses each entry of the host's table that an encoder can.
#include <sidelight/plugin.hpp>

namespace {

int64_t declare_width(const sl::Setup& setup) {
  const sl::Weights weights(setup);
  weights.rename("stem.*", "conv.*");
  weights.ignore("head.*");
  weights.set_stem("conv.weight");
  if (const std::optional<sl::Value> width = weights.setting("encoder.width")) {
    weights.imply("width", *width);
  } else if (const sl::Shape stem = weights.shape("conv.weight"); !stem.empty()) {
    weights.imply("width", stem[0]);
  }
  return setup.option("width", 6, "Of the features", sl::at_least(1));
}

struct FirstEncoder : sl::EncoderPlugin {
  int64_t width;
  sl::Conv2d convolution;
  sl::BatchNorm norm;

  explicit FirstEncoder(sl::Setup& setup)
      : width(declare_width(setup)),
        convolution(setup.child("conv"), setup.channels(), width, /*kernel=*/3, /*stride=*/2),
        norm(setup.child("norm"), width) {
    setup.set_width(width);
  }

  void encode(sl::EncoderCall& call) override {
    call.output("features", global_average_pool(gelu(norm(convolution(call.images())))));
  }
};

}  // namespace

SIDELIGHT_ENCODER("first_encoder", FirstEncoder)
