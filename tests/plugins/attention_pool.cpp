// An encoder whose two trained queries attend to the pixels that are above the mean in the first channel.
#include <sidelight/plugin.hpp>

namespace {

constexpr int64_t width = 8;
constexpr int64_t heads = 2;

struct AttentionPool : sl::EncoderPlugin {
  sl::Parameter queries;
  sl::Linear to_keys;
  sl::Linear to_values;

  explicit AttentionPool(sl::Setup& setup)
      : queries(setup.parameter("queries", {1, 2, width}, sl::init::normal(1))),
        to_keys(setup.child("keys"), setup.channels(), width),
        to_values(setup.child("values"), setup.channels(), width) {
    setup.set_width(2 * width);
  }

  void encode(sl::EncoderCall& call) override {
    const int64_t batch = call.images().size(0);
    const sl::Tensor pixels = reshape(call.images(), {batch, -1, call.images().size(3)});
    const sl::Tensor mask = transpose(slice(pixels, 2, 0, 1));
    const sl::Tensor pooled =
        attention(sl::broadcast(queries, {batch, 2, width}), to_keys(pixels), to_values(pixels), heads, mask);
    call.output("features", reshape(pooled, {batch, -1}) + 1);
  }
};

}  // namespace

SIDELIGHT_ENCODER("attention_pool", AttentionPool)
