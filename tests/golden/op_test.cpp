#include <catch2/catch_test_macros.hpp>

#include <sidelight/layers.hpp>

#include "golden_case.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("op_conv2d") {
  for_each_case("op_conv2d", [](GoldenCase& golden) {
    Tensor y = conv2d(to_channels_last(golden.in("x")), golden.in("w"), golden.integer("stride"),
                      golden.integer("padding"));
    if (golden.has("in.b")) {
      y = y + golden.in("b");
    }
    golden.output_with_gradients(to_channels_first(y));
    golden.check_outputs();
  });
}

TEST_CASE("op_max_pool") {
  for_each_case("op_max_pool", [](GoldenCase& golden) {
    golden.output_with_gradients(
        to_channels_first(max_pool2d(to_channels_last(golden.in("x")), golden.integer("kernel"),
                                     golden.integer("stride"), golden.integer("padding"))));
    golden.check_outputs();
  });
}

TEST_CASE("op_batch_norm") {
  for_each_case("op_batch_norm", [](GoldenCase& golden) {
    sl::RunningStatistics running{golden.in("running_mean"), golden.in("running_var")};
    const Tensor x = to_channels_last(golden.in("x"));
    Tensor y;
    if (golden.text("training") == "true") {
      const sl::Normalised batch = batch_norm(x, golden.in("w"), golden.in("b"), golden.number("eps"));
      running = running.updated_by(batch, golden.number("momentum"));
      y = batch.output;
    } else {
      y = running.normalise(x, golden.in("w"), golden.in("b"), golden.number("eps"));
    }
    golden.tracer.output("out.running_mean", running.mean);
    golden.tracer.output("out.running_var", running.variance);
    golden.output_with_gradients(to_channels_first(y));
    golden.check_outputs();
  });
}

TEST_CASE("op_layer_norm") {
  for_each_case("op_layer_norm", [](GoldenCase& golden) {
    golden.output_with_gradients(
        layer_norm(golden.in("x"), golden.in("w"), golden.in("b"), golden.number("eps")));
    golden.check_outputs();
  });
}

TEST_CASE("op_gelu") {
  for_each_case("op_gelu", [](GoldenCase& golden) {
    golden.output_with_gradients(gelu(golden.in("x")));
    golden.check_outputs();
  });
}

TEST_CASE("op_attention") {
  for_each_case("op_attention", [](GoldenCase& golden) {
    const Tensor qkv = linear(golden.in("x"), golden.in("qkv_w")) + golden.in("qkv_b");
    const Tensor context = attention(qkv, golden.integer("heads"));
    golden.output_with_gradients(linear(context, golden.in("proj_w")) + golden.in("proj_b"));
    golden.check_outputs();
  });
}

Tensor regularised_gram(const Tensor& x) {
  const int64_t rows = x.size(0);
  Numbers ridge(rows * rows);
  for (int64_t row = 0; row < rows; ++row) {
    ridge[row * rows + row] = 0.1;
  }
  return matmul(x, transpose(x)) + constant(x, {rows, rows}, ridge);
}

TEST_CASE("op_misc") {
  const std::map<std::string, Tensor (*)(GoldenCase&)> formulas{
      {"linear", [](GoldenCase& golden) { return linear(golden.in("x"), golden.in("w")) + golden.in("b"); }},
      {"log_softmax", [](GoldenCase& golden) { return log_softmax(golden.in("x")); }},
      {"l2_normalise", [](GoldenCase& golden) { return unit(golden.in("x")); }},
      {"global_avg_pool",
       [](GoldenCase& golden) { return global_average_pool(to_channels_last(golden.in("x"))); }},
      {"logdet", [](GoldenCase& golden) { return log_determinant(regularised_gram(golden.in("x"))); }}};
  for_each_case("op_misc", [&](GoldenCase& golden) {
    golden.output_with_gradients(formulas.at(golden.name)(golden));
    golden.check_outputs();
  });
}

}  // namespace
}  // namespace sidelight::testing
