#include "verify/typical_calls.hpp"

#include "graph/tracer.hpp"

namespace sidelight {
namespace {

/// Each weight is a new input.
class Layers {
 public:
  explicit Layers(Tracer& tracer) : tracer_(tracer) {}

  Tensors weights;

  Tensor weight(const Shape& shape) {
    weights.push_back(tracer_.input("weight " + std::to_string(weights.size()), shape));
    return weights.back();
  }
  Tensor convolve(const Tensor& x, int64_t channels, int64_t window, int64_t stride, int64_t groups = 1) {
    return conv2d(x, weight({channels, x.size(3) / groups, window, window}), stride, window / 2, groups);
  }
  Tensor normalise_batch(const Tensor& x) {
    const Tensor scale = weight({x.size(-1)});
    return batch_norm(x, scale, weight({x.size(-1)})).output;
  }
  Tensor normalise_rows(const Tensor& x) {
    const Tensor scale = weight({x.size(-1)});
    return layer_norm(x, scale, weight({x.size(-1)}));
  }
  Tensor project(const Tensor& x, int64_t width) {
    const Tensor product = linear(x, weight({width, x.size(-1)}));
    return product + weight({width});
  }

 private:
  Tracer& tracer_;
};

Tensor convolutions(Layers& layers, const Tensor& images) {
  Tensor x = max_pool2d(relu(layers.normalise_batch(layers.convolve(images, 64, 7, 2))), 3, 2, 1);
  x = relu(layers.normalise_batch(layers.convolve(x, 64, 3, 1)) + x);
  x = layers.convolve(x, 128, 3, 2);
  x = layers.convolve(x, 128, 7, 1, 128);
  x = layers.convolve(x, 256, 1, 2);
  return global_average_pool(layers.convolve(x, 256, 3, 1));
}

Tensor transformer_block(Layers& layers, const Tensor& tokens) {
  const int64_t width = tokens.size(2);
  const Tensor x = tokens + attention(layers.project(layers.normalise_rows(tokens), 3 * width), 6);
  return mean(gelu(layers.project(x, 4 * width)), 1);
}

}  // namespace

Graph trace_typical_calls(int64_t rows, DType real) {
  Tracer tracer(real);
  Layers layers(tracer);
  tracer.set_in_layer(true);
  tracer.set_path("convolutions");
  const Tensor pooled = convolutions(layers, tracer.input("images", Shape{rows, 224, 224, 3}));
  tracer.set_path("a transformer block");
  const Tensor tokens = transformer_block(layers, tracer.input("tokens", Shape{rows, 197, 384}));

  tracer.set_in_layer(false);
  tracer.set_path("a loss");
  const Tensor loss = mean(log_softmax(sl::concat({pooled, tokens}, 1)));
  tracer.output("loss", loss);
  tracer.output("squared_norm", tracer.apply("squared_norm", grad(loss, layers.weights))[0]);

  tracer.set_path("a search");
  const Tensor queries = tracer.input("queries", Shape{256, 512});
  tracer.output("nearest", top_k(linear(queries, tracer.input("bank", Shape{10000, 512})), 200).indices);
  return tracer.graph();
}

}  // namespace sidelight
