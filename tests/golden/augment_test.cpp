#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "golden_case.hpp"

namespace sidelight::testing {
namespace {

/// A case is either the stage that starts its name, or the chain of all but grayscale.
AugmentDraw draw_of(const GoldenCase& golden, ImageShape shape) {
  const bool is_chain = golden.name == "chain";
  const auto has_stage = [&](const char* stage) { return is_chain || golden.name.starts_with(stage); };
  AugmentDraw draw = whole_image(shape);
  if (has_stage("crop")) {
    const Numbers box = golden.numbers("box");
    const std::vector<float> edges(box.begin(), box.end());
    draw = {.top = edges[0], .left = edges[1], .height = edges[2], .width = edges[3]};
  }

  struct Jitter {
    const char* name;
    JitterStep step;
    float AugmentDraw::* amount;
  };
  size_t place = 0;
  for (const Jitter& jitter : {Jitter{"saturation", JitterStep::saturation, &AugmentDraw::saturation},
                               Jitter{"brightness", JitterStep::brightness, &AugmentDraw::brightness},
                               Jitter{"hue", JitterStep::hue, &AugmentDraw::hue},
                               Jitter{"contrast", JitterStep::contrast, &AugmentDraw::contrast}}) {
    if (has_stage(jitter.name)) {
      draw.jitter_order.at(place++) = static_cast<float>(jitter.step);
      draw.*jitter.amount = static_cast<float>(golden.number(is_chain ? jitter.name : "factor"));
    }
  }
  if (has_stage("blur")) {
    REQUIRE(golden.number("radius") == std::ceil(3 * golden.number("sigma")));
    draw.blur_sigma = static_cast<float>(golden.number("sigma"));
  }
  if (has_stage("solarize")) {
    REQUIRE(golden.number("threshold") == 0.5);
    draw.solarize = 1;
  }
  draw.flip_horizontal = has_stage("flip") ? 1 : 0;
  draw.grayscale = golden.name == "grayscale" ? 1 : 0;
  return draw;
}

HostTensor interleaved(const HostTensor& planes, ImageShape shape) {
  HostTensor image(images_type(1, shape));
  const int64_t pixels = shape.height * shape.width;
  for (int64_t at = 0; at < pixels * shape.channels; ++at) {
    image.as<uint8_t>()[at] = planes.as<uint8_t>()[at % shape.channels * pixels + at / shape.channels];
  }
  return image;
}

TEST_CASE("augment") {
  for_each_case("augment", [](GoldenCase& golden) {
    const HostTensor planes = golden.tensor("in.image");
    const ImageShape shape{planes.shape()[1], planes.shape()[2], planes.shape()[0]};
    ViewSettings view{.height = shape.height, .width = shape.width};
    if (golden.has_setting("size")) {
      view.height = std::llround(golden.numbers("size")[0]);
      view.width = std::llround(golden.numbers("size")[1]);
      view.interpolation = golden.text("mode");
    }
    write_normalisation(golden.states,
                        golden.has_setting("mean")
                            ? ChannelStatistics{golden.numbers("mean"), golden.numbers("std")}
                            : ChannelStatistics{Numbers(shape.channels, 0), Numbers(shape.channels, 1)},
                        DType::f32);
    HostTensor draws(draws_type(1));
    draws.as<AugmentDraw>()[0] = draw_of(golden, shape);
    golden.input(images_input(), interleaved(planes, shape));
    golden.input(draws_input(0), draws);

    const Tensor y = to_channels_first(trace_view(golden.tracer, images_type(1, shape), 0, {view}));
    golden.tracer.output("out.y", reshape(y, {shape.channels, view.height, view.width}));
    golden.check_outputs();
  });
}

}  // namespace
}  // namespace sidelight::testing
