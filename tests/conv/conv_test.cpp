#include "cpu/conv/conv.hpp"
#include "base/random.hpp"

#include <hwy/targets.h>
#include <omp.h>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "cpu/conv/depthwise.hpp"
#include "cpu/conv/direct.hpp"
#include "cpu/conv/winograd/winograd.hpp"
#include "cpu/product/product.hpp"
#include "oracle.hpp"

namespace sidelight::cpu {
namespace {

constexpr ConvPass all_passes[] = {ConvPass::forward, ConvPass::grad_input, ConvPass::grad_weight};

// Batch, height, width, channels in and out, kernel height and width, stride, padding, groups.
const std::vector<ConvShape> general_shapes = {
    {1, 1, 1, 1, 1, 1, 1, 1, 0},      {2, 1, 1, 20, 9, 3, 3, 1, 1},      {3, 9, 7, 3, 16, 3, 3, 2, 1},
    {2, 13, 11, 3, 10, 7, 7, 2, 3},   {2, 9, 14, 3, 24, 4, 4, 4, 0},     {2, 4, 5, 5, 7, 3, 3, 1, 2},
    {5, 8, 8, 16, 32, 3, 3, 2, 1},    {5, 8, 7, 16, 32, 1, 1, 2, 0},     {3, 5, 5, 64, 64, 3, 3, 1, 1},
    {2, 2, 2, 512, 512, 3, 3, 1, 1},  {2, 6, 5, 6, 4, 1, 3, 1, 1},       {2, 3, 3, 17, 33, 1, 1, 1, 0},
    {3, 6, 7, 12, 18, 3, 3, 2, 1, 3}, {2, 7, 7, 24, 24, 7, 7, 1, 3, 24}, {2, 3, 4, 8, 8, 1, 1, 3, 2},
    {8, 8, 8, 4, 8, 1, 1, 2, 0},      {9, 8, 4, 12, 16, 1, 1, 2, 0},
};

// 3x3 with padding 1; the test sets the stride. Between them they have part tiles, part panels, fewer tiles
// than threads, several blocks a thread, large weights with threads apart and together, and whole maps as
// tiles.
const std::vector<ConvShape> winograd_shapes = {
    {1, 1, 1, 16, 16},     {2, 2, 3, 16, 48},    {3, 5, 9, 64, 64},  {2, 8, 16, 32, 112},
    {7, 27, 30, 32, 16},   {77, 1, 3, 144, 160}, {1, 3, 4, 512, 64}, {1, 4, 3, 64, 512},
    {150, 1, 3, 144, 160}, {5, 2, 2, 32, 16},    {3, 4, 4, 16, 32},
};

/// Restores the choice of instruction set and the number of threads.
struct ProcessorSettings {
  int threads = omp_get_max_threads();

  ~ProcessorSettings() {
    hwy::SetSupportedTargetsForTest(0);
    omp_set_num_threads(threads);
  }
};

using Algorithm = Kernel (*)(const ConvShape&, ConvPass);

/// Checks each pass on each Highway target with 1, 2 and 3 threads, and that a second run gives the same
/// bits.
void check_algorithm(Algorithm prepare, const ConvShape& shape, double tolerance,
                     const std::vector<int64_t>& targets) {
  const ProcessorSettings settings;
  for (const ConvPass pass : all_passes) {
    if (prepare == direct_conv && shape.dtype == DType::bf16 && !direct_takes_bf16(shape, pass)) {
      continue;
    }
    if (prepare == as_product && pass == ConvPass::grad_input && !shape.is_pointwise()) {
      continue;
    }
    const ConvOracle oracle(shape, pass);
    for (const int64_t target : targets) {
      hwy::SetSupportedTargetsForTest(target);
      for (const int threads : {1, 2, 3}) {
        INFO(oracle.description() << ", " << hwy::TargetName(target) << ", " << threads << " threads");
        omp_set_num_threads(threads);
        const Kernel kernel = prepare(shape, pass);
        const auto result = oracle.run(kernel);
        CHECK(oracle.error_of(result) < tolerance);
        CHECK((oracle.run(kernel) == result));
      }
    }
  }
}

TEST_CASE("direct convolution matches plain loops") {
  for (const ConvShape& shape : general_shapes) {
    check_algorithm(direct_conv, shape, 5e-6, {HWY_STATIC_TARGET});
  }
}

TEST_CASE("direct convolution matches plain loops on seeded shapes") {
  // oneDNN has a kernel for each family of shapes, and narrow layers take its least trodden paths.
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed, "shape");
    const auto pick = [&](std::initializer_list<int64_t> choices) {
      return choices.begin()[random.below(std::ssize(choices))];
    };
    const int64_t kernel = pick({1, 1, 3, 3, 7});
    ConvShape shape{.batch = pick({1, 2, 8, 9}),
                    .height = pick({1, 2, 4, 7, 8}),
                    .width = pick({1, 2, 4, 8, 9}),
                    .in_channels = pick({1, 3, 4, 6, 8, 12, 16, 20, 32}),
                    .out_channels = pick({1, 4, 6, 8, 12, 16, 24, 40}),
                    .kernel_height = kernel,
                    .kernel_width = kernel,
                    .stride = pick({1, 2}),
                    .padding = kernel / 2};
    check_algorithm(direct_conv, shape, 5e-6, {HWY_STATIC_TARGET});
    if (seed % 2 == 0) {
      shape.dtype = DType::bf16;
      check_algorithm(direct_conv, shape, 5e-6, {HWY_STATIC_TARGET});
    }
  }
}

Kernel depthwise_or_direct(const ConvShape& shape, ConvPass pass) {
  return pass == ConvPass::grad_weight ? depthwise_weight_gradient(shape) : direct_conv(shape, pass);
}

TEST_CASE("depthwise convolution matches plain loops") {
  std::vector<ConvShape> shapes = {{2, 9, 11, 19, 19, 5, 5, 2, 2, 19}, {2, 12, 13, 5, 5, 9, 11, 1, 4, 5},
                                   {3, 13, 9, 16, 16, 3, 4, 3, 0, 16}, {2, 1, 1, 3, 3, 4, 4, 5, 4, 3},
                                   {1, 28, 28, 2, 2, 7, 7, 1, 3, 2},   {3, 8, 7, 33, 33, 3, 3, 2, 1, 33},
                                   {2, 3, 4, 8, 8, 1, 1, 3, 2, 8}};
  for (const int64_t side : {1, 2, 4, 7, 8, 14}) {
    for (const int64_t channels : {3, 40, 96}) {
      shapes.push_back({5, side, side, channels, channels, 7, 7, 1, 3, channels});
    }
  }
  for (const ConvShape& shape : shapes) {
    REQUIRE(is_depthwise(shape));
    check_algorithm(depthwise_or_direct, shape, 5e-6, hwy::SupportedAndGeneratedTargets());
  }
}

TEST_CASE("grouped convolution matches plain loops") {
  // Channels in and out of each group.
  const auto [in, out] =
      GENERATE(table<int64_t, int64_t>({{1, 1}, {1, 2}, {2, 1}, {4, 4}, {3, 5}, {16, 32}}));
  for (const int64_t groups : {2, 8}) {
    for (const int64_t kernel : {1, 3}) {
      for (const int64_t stride : {1, 2}) {
        const ConvShape shape{3, 7, 8, groups * in, groups * out, kernel, kernel, stride, kernel / 2, groups};
        check_algorithm(direct_conv, shape, 5e-6, {HWY_STATIC_TARGET});
      }
    }
  }
}

TEST_CASE("patch convolution matches plain loops, whether or not the patch divides the image") {
  for (const int64_t patch : {2, 4, 14, 16}) {
    for (const int64_t channels : {1, 2, 3, 4, 8, 13, 16, 19}) {
      const std::vector<ConvShape> shapes = {
          {2, 2 * patch, 2 * patch, channels, 32, patch, patch, patch, 0},
          {3, 2 * patch - 1, 3 * patch + 1, channels, 20, patch, patch, patch, 0}};
      for (const ConvShape& shape : shapes) {
        check_algorithm(direct_conv, shape, 5e-6, {HWY_STATIC_TARGET});
      }
    }
  }
}

TEST_CASE("Winograd convolution matches plain loops") {
  const int64_t stride = GENERATE(1, 2);
  for (ConvShape shape : winograd_shapes) {
    shape.stride = stride;
    REQUIRE(winograd_supports(shape));
    check_algorithm(winograd_conv, shape, 2e-5, hwy::SupportedAndGeneratedTargets());
  }
}

void check_at_64_and_512_channels(Algorithm algorithm, double tolerance,
                                  const std::vector<int64_t>& targets) {
  for (ConvShape shape :
       {ConvShape{2, 9, 8, 64, 64}, ConvShape{2, 6, 9, 64, 64, 3, 3, 2}, ConvShape{1, 3, 2, 512, 512}}) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      shape.dtype = dtype;
      check_algorithm(algorithm, shape, tolerance, targets);
    }
  }
}

TEST_CASE("direct convolution matches plain loops at 64 and 512 channels, in float32 and bf16", "[isa]") {
  check_at_64_and_512_channels(direct_conv, 5e-6, {HWY_STATIC_TARGET});
}

TEST_CASE("Winograd convolution matches plain loops at 64 and 512 channels, in float32 and bf16") {
  check_at_64_and_512_channels(winograd_conv, 2e-5, hwy::SupportedAndGeneratedTargets());
}

TEST_CASE("convolution as a product matches plain loops") {
  // Between them they have part blocks, part panels, fewer pixels than threads, a thread's share that spans
  // two batches, several blocks of the depth, and windows that are strided, padded, oblong and of odd
  // lengths.
  const std::vector<ConvShape> shapes = {
      {1, 1, 1, 16, 16, 1, 1, 1, 0},       {5, 15, 13, 64, 64, 1, 1, 1, 0},
      {1, 3, 3, 512, 512, 1, 1, 1, 0},     {2, 9, 7, 48, 112, 1, 1, 1, 0, 1, 3},
      {2, 7, 7, 80, 32, 1, 1, 1, 0, 1, 3}, {3, 12, 12, 1200, 80, 1, 1, 1, 0},
      {5, 8, 7, 16, 32, 1, 1, 2, 0},       {2, 13, 11, 3, 16, 7, 7, 2, 3},
      {3, 29, 43, 3, 48, 14, 14, 14, 0},   {2, 6, 5, 6, 16, 1, 3, 1, 1, 1, 2},
      {2, 3, 4, 8, 32, 1, 1, 3, 2},        {4, 11, 11, 131, 144, 3, 3, 1, 2}};
  for (ConvShape shape : shapes) {
    REQUIRE(product_supports(shape, ConvPass::forward));
    check_algorithm(as_product, shape, 5e-6, hwy::SupportedAndGeneratedTargets());
    shape.dtype = DType::bf16;
    if (product_supports(shape, ConvPass::forward)) {
      check_algorithm(as_product, shape, 5e-6, {hwy::SupportedTargets()});
    }
  }
}

TEST_CASE("the ops take several batches and bf16, for any shape", "[isa]") {
  KernelTable kernels;
  Bf16Rules bf16;
  add_conv_kernels(kernels, bf16);
  std::vector<ConvShape> shapes = general_shapes;
  shapes.insert(shapes.end(), {{25, 2, 2, 16, 32}, {25, 4, 3, 32, 16, 3, 3, 2}, {7, 8, 8, 16, 16}});
  for (ConvShape shape : shapes) {
    shape.batches = 3;
    for (const DType dtype : {DType::f32, DType::bf16}) {
      shape.dtype = dtype;
      for (const ConvPass pass : all_passes) {
        const ConvOracle oracle(shape, pass);
        const OpCall& call = oracle.call();
        INFO(oracle.description());
        if (dtype == DType::bf16 && !bf16.at(call.op)(call)) {
          CHECK((bf16_unit() == Bf16Unit::none || (is_depthwise(shape) && pass == ConvPass::grad_weight)));
          continue;
        }
        CHECK(oracle.error_of(oracle.run(kernels.at(call.op)(call))) <
              (winograd_pays(shape, pass) ? 2e-5 : 5e-6));
      }
    }
  }
}

TEST_CASE("Winograd convolution is chosen where it pays") {
  for (const ConvPass pass : all_passes) {
    CHECK(winograd_pays({256, 32, 32, 64, 64}, pass));
    CHECK(winograd_pays({256, 4, 4, 512, 512}, pass));
    CHECK(winograd_pays({256, 8, 8, 256, 512, 3, 3, 2}, pass));
    CHECK(winograd_pays({128, 16, 16, 16, 16}, pass));
    CHECK(winograd_pays({128, 8, 8, 32, 32}, pass));
    CHECK(winograd_pays({32, 7, 7, 512, 512}, pass));
    CHECK(winograd_pays({128, 2, 2, 128, 128}, pass));

    // Few tiles, tiles mostly outside the map, and too many weights.
    CHECK_FALSE(winograd_pays({9, 8, 8, 64, 64}, pass));
    CHECK_FALSE(winograd_pays({128, 10, 10, 64, 128, 3, 3, 2}, pass));
    CHECK_FALSE(winograd_pays({256, 8, 8, 1024, 1024}, pass));
    CHECK(winograd_pays({128, 6, 6, 64, 128, 3, 3, 2}, pass) == (pass == ConvPass::grad_weight));

    // Unsupported channels, kernel, stride, padding and groups.
    CHECK_FALSE(winograd_pays({256, 32, 32, 72, 64}, pass));
    CHECK_FALSE(winograd_pays({256, 32, 32, 64, 64, 1, 1}, pass));
    CHECK_FALSE(winograd_pays({256, 32, 32, 64, 64, 3, 3, 3}, pass));
    CHECK_FALSE(winograd_pays({256, 32, 32, 64, 64, 3, 3, 1, 2}, pass));
    CHECK_FALSE(winograd_pays({256, 32, 32, 64, 64, 3, 3, 1, 1, 2}, pass));
  }
}

TEST_CASE("Winograd's workspace stays modest on ResNet-18, whatever the number of threads") {
  const ProcessorSettings settings;
  omp_set_num_threads(GENERATE(1, 2, 16, 128));
  const std::vector<ConvShape> layers = {
      {256, 32, 32, 64, 64}, {256, 16, 16, 128, 128}, {256, 4, 4, 512, 512}, {256, 8, 8, 256, 512, 3, 3, 2}};
  for (const ConvShape& shape : layers) {
    for (const ConvPass pass : all_passes) {
      CHECK(winograd_conv(shape, pass).workspace_bytes < 80'000'000);
    }
  }
}

TEST_CASE("the ops run the chosen algorithm") {
  const ProcessorSettings settings;
  omp_set_num_threads(2);
  KernelTable kernels;
  Bf16Rules bf16;
  add_conv_kernels(kernels, bf16);
  const auto [shape, algorithm] =
      GENERATE(table<ConvShape, Algorithm>({{{8, 16, 16, 32, 48}, winograd_conv},
                                            {{4, 8, 8, 24, 24, 7, 7, 1, 3, 24}, depthwise_or_direct},
                                            {{4, 16, 16, 32, 48, 1, 1, 1, 0}, as_product},
                                            {{3, 16, 16, 32, 48}, direct_conv}}));
  for (const ConvPass pass : all_passes) {
    const ConvOracle oracle(shape, pass);
    INFO(oracle.description());
    CHECK((oracle.run(kernels.at(oracle.call().op)(oracle.call())) == oracle.run(algorithm(shape, pass))));
  }
}

TEST_CASE("the three ops take their shapes from the call") {
  KernelTable kernels;
  Bf16Rules bf16;
  add_conv_kernels(kernels, bf16);
  for (const ConvShape& shape : general_shapes) {
    for (const ConvPass pass : all_passes) {
      const ConvOracle oracle(shape, pass);
      INFO(oracle.description());
      CHECK(oracle.error_of(oracle.run(kernels.at(oracle.call().op)(oracle.call()))) < 5e-6);
    }
  }
}

}  // namespace
}  // namespace sidelight::cpu
