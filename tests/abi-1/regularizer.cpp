// Ops and their attributes cross the boundary by name, so this logs a result of each on known numbers.
#include <sidelight/plugin.hpp>

namespace {

struct FirstRegularizer : sl::Regularizer {
  int64_t width;

  explicit FirstRegularizer(sl::Setup& setup) : width(setup.published_width("embedding")) {}

  void step(sl::Step& step) override {
    const sl::Tensor embedding = step.published("embedding").at(0);
    step.loss("shrink", 0.01 * mean(square(embedding)));
    step.log("width", full(embedding, {}, static_cast<double>(width)));
    step.log("pull", sum(square(grad(step.base_loss(), {embedding})[0])));

    // Each result is read as the digits of one number, so that their order counts.
    const auto show = [&](const char* name, const sl::Tensor& result) {
      const sl::Tensor places = constant(result, {4}, {1000, 100, 10, 1});
      step.log(name, sum(reshape(result, {-1}) * slice(places, 0, 4 - result.elements(), 4)));
    };
    const sl::Tensor x = constant(embedding, {2, 2}, {1, 2, 3, 4});
    const sl::Tensor ones = full(x, {2}, 1);
    const sl::Tensor image = reshape(x, {1, 2, 2, 1});
    const sl::Tensor backwards = top_k(x, 2).indices;

    show("arithmetic", (x * x + x) / x - ones);
    show("functions", sqrt(square(exp(log(stop_gradient(x))))));
    show("clamp", clamp(relu(x - 2), 0, 1));
    show("gelu", gelu(100 * (x - 2)) / 100);
    show("equal", equal(x, transpose(x)));
    show("identity", identity(x, 2));
    show("concat", sl::concat({slice(x, 1, 1, 2), broadcast(full(x, {1}, 7), {2, 1})}, 1));
    show("gather", gather(x, 1, backwards));
    show("scatter_add", scatter_add(x, 1, backwards, 2));
    show("sum", sum(x, 0, true));
    show("softmax", softmax(log(x)) * sum(x, 1, true));
    show("log_softmax", exp(log_softmax(log(x))) * sum(x, 1, true));
    show("matmul", matmul(x, x));
    show("linear", linear(x, x));
    show("log_determinant", exp(log_determinant(linear(x, x))));
    show("conv2d", conv2d(image, reshape(x, {1, 1, 2, 2}), 1, 0));
    show("max_pool2d", max_pool2d(image, 2, 2, 0));
    show("batch_norm", batch_norm(x, ones, ones, 1e-9).output);
    show("layer_norm", layer_norm(x, ones, ones, 1e-9));
    show("attention", attention(reshape(sl::concat({0 * x, x, x}, 1), {1, 2, 6}), 1));
    show("surrogate", grad(sum(scale_gradient(x, 3)), {x})[0]);
  }
};

}  // namespace

SIDELIGHT_REGULARIZER("first_regularizer", FirstRegularizer)
