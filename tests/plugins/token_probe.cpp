// A method that calls its encoder once with the token mask in its options, so that tests can see the result.
#include <sidelight/plugin.hpp>

namespace {

/// Passes a tensor through a module, where the host can read it.
class Tap : public sl::Module {
 public:
  explicit Tap(const sl::Setup& setup) : Module(setup) {}

 private:
  sl::Tensor forward(const sl::Tensor& x) const override { return x; }
};

struct TokenProbe : sl::Method {
  sl::Encoder encoder;
  Tap tokens;
  Tap map;
  int64_t rows;
  sl::Numbers keep;
  sl::Numbers replace;

  explicit TokenProbe(sl::Setup& setup)
      : encoder(setup.encoder()),
        tokens(setup.child("tokens")),
        map(setup.child("map")),
        rows(setup.option("rows", 1, "The rows that each list is cut into")),
        keep(setup.option("keep", sl::Numbers{}, "The patches to keep")),
        replace(setup.option("replace", sl::Numbers{}, "The patches that become all ones")) {}

  /// Indices come only from ops, so this ranks scores that fall along each row of the list.
  sl::Tensor indices(const sl::Tensor& images, const sl::Numbers& list) const {
    if (list.empty()) {
      return {};
    }
    const int64_t patches = images.size(1) * images.size(2) / (encoder.patch_size() * encoder.patch_size());
    const int64_t count = static_cast<int64_t>(list.size()) / rows;
    sl::Numbers scores(rows * patches);
    for (int64_t at = 0; at < rows * count; ++at) {
      scores.at(at / count * patches + static_cast<int64_t>(list[at])) =
          static_cast<double>(count - at % count);
    }
    return top_k(constant(images, {rows, patches}, scores), count).indices;
  }

  void step(sl::Step& step) override {
    const sl::Tensor images = step.view(0);
    const auto outputs = encoder.outputs(
        images, {indices(images, keep), indices(images, replace), full(images, {encoder.width()}, 1)});
    if (encoder.patch_size() > 0) {
      tokens(outputs.tokens());
    } else {
      map(outputs.map());
    }
    step.loss("size", mean(square(outputs.features())));
  }
};

}  // namespace

SIDELIGHT_METHOD("token_probe", TokenProbe)
