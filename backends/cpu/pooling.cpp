#include <cmath>

#include "cpu/kernels.hpp"
#include "cpu/split.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE __BASE_FILE__
#include <hwy/foreach_target.h>

#include "cpu/vector_loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace sidelight::cpu::HWY_NAMESPACE {
namespace {

class MaxPool {
 public:
  MaxPool(const OpCall& call, const Shape& input, const Shape& output)
      : height_(input[1]),
        width_(input[2]),
        channels_(input[3]),
        out_height_(output[1]),
        out_width_(output[2]),
        kernel_(call.integer("kernel")),
        stride_(call.integer("stride")),
        padding_(call.integer("padding")) {}

  int64_t image_elements() const { return height_ * row_elements(); }
  int64_t ring_floats() const { return kernel_ * row_elements(); }

  void forward(Source x, Target y, int64_t image) const {
    x = x + image * image_elements();
    y = y + image * out_height_ * out_width_ * channels_;
    for (int64_t row = 0; row < out_height_; ++row) {
      for (int64_t column = 0; column < out_width_; ++column, y = y + channels_) {
        const Window window = window_at(row, column);
        for_each_vector(channels_, [&](auto tag, int64_t channel) HWY_ATTR {
          auto place = hn::Zero(tag);
          store(maximum(tag, x + channel, window, place), tag, y + channel);
        });
      }
    }
  }

  /// Windows overlap, so the rows of the result are summed in a ring of float32 rows, and stored once.
  void backward(Source gradient, Source x, Target result, int64_t image, float* ring) const {
    gradient = gradient + image * out_height_ * out_width_ * channels_;
    x = x + image * image_elements();
    result = result + image * image_elements();
    std::fill_n(ring, ring_floats(), 0.0F);
    int64_t stored = 0;
    for (int64_t row = 0; row < out_height_; ++row) {
      for (int64_t column = 0; column < out_width_; ++column, gradient = gradient + channels_) {
        add_to_maxima(gradient, x, window_at(row, column), ring);
      }
      for (const int64_t end = row + 1 < out_height_ ? window_at(row + 1, 0).top : height_; stored < end;
           ++stored) {
        float* sums = ring + stored % kernel_ * row_elements();
        convert(sums, row_elements(), result + stored * row_elements());
        std::fill_n(sums, row_elements(), 0.0F);
      }
    }
  }

 private:
  /// Cut to the image.
  struct Window {
    int64_t top;
    int64_t bottom;
    int64_t left;
    int64_t right;
  };

  int64_t row_elements() const { return width_ * channels_; }

  Window window_at(int64_t row, int64_t column) const {
    const int64_t top = row * stride_ - padding_;
    const int64_t left = column * stride_ - padding_;
    return {std::max<int64_t>(top, 0), std::min(top + kernel_, height_), std::max<int64_t>(left, 0),
            std::min(left + kernel_, width_)};
  }

  /// Sets `place`, which starts at 0, to the number of the window's pixel where the maximum first occurs.
  template <typename Tag>
  HWY_INLINE hn::Vec<Tag> maximum(Tag tag, Source x, Window window, hn::Vec<Tag>& place) const {
    auto best = hn::Set(tag, -HUGE_VALF);
    auto here = hn::Zero(tag);
    for (int64_t row = window.top; row < window.bottom; ++row) {
      for (int64_t column = window.left; column < window.right; ++column) {
        const auto value = load(tag, x + (row * width_ + column) * channels_);
        const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
        best = hn::IfThenElse(wins, value, best);
        place = hn::IfThenElse(wins, here, place);
        here = hn::Add(here, hn::Set(tag, 1));
      }
    }
    return best;
  }

  void add_to_maxima(Source gradient, Source x, Window window, float* ring) const {
    const int64_t first_slot = window.top % kernel_;
    for_each_vector(channels_, [&](auto tag, int64_t channel) HWY_ATTR {
      auto place = hn::Zero(tag);
      maximum(tag, x + channel, window, place);
      const auto share = load(tag, gradient + channel);
      auto here = hn::Zero(tag);
      int64_t slot = first_slot;
      for (int64_t row = window.top; row < window.bottom; ++row, slot = slot + 1 == kernel_ ? 0 : slot + 1) {
        for (int64_t column = window.left; column < window.right; ++column) {
          float* sum = ring + (slot * width_ + column) * channels_ + channel;
          store(hn::Add(load(tag, sum), hn::IfThenElseZero(hn::Eq(place, here), share)), tag, sum);
          here = hn::Add(here, hn::Set(tag, 1));
        }
      }
    });
  }

  int64_t height_;
  int64_t width_;
  int64_t channels_;
  int64_t out_height_;
  int64_t out_width_;
  int64_t kernel_;
  int64_t stride_;
  int64_t padding_;
};

Kernel max_pool(const OpCall& call) {
  const MaxPool pool(call, call.inputs[0].shape, call.outputs[0].shape);
  const Split images(call.inputs[0].shape[0], pool.image_elements());
  return {[=](const Arguments& arguments) {
    images.for_each(
        [&](int64_t image) { pool.forward(source(call, arguments, 0), target(call, arguments, 0), image); });
  }};
}

Kernel max_pool_grad(const OpCall& call) {
  const MaxPool pool(call, call.inputs[1].shape, call.inputs[0].shape);
  const Split images(call.inputs[0].shape[0], pool.image_elements());
  const size_t ring_bytes = align_bytes(pool.ring_floats() * sizeof(float));
  const auto run = [=](const Arguments& arguments) {
    images.run([&](Part part) {
      auto* ring =
          reinterpret_cast<float*>(static_cast<std::byte*>(arguments.workspace) + part.index * ring_bytes);
      for (int64_t image = part.begin; image < part.end; ++image) {
        pool.backward(source(call, arguments, 0), source(call, arguments, 1), target(call, arguments, 0),
                      image, ring);
      }
    });
  };
  return {run, images.parts() * ring_bytes};
}

}  // namespace
}  // namespace sidelight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sidelight::cpu {

HWY_EXPORT(max_pool);
HWY_EXPORT(max_pool_grad);

void add_pooling_kernels(KernelTable& kernels, Bf16Rules& bf16) {
  kernels["max_pool2d"] = [](const OpCall& call) { return HWY_DYNAMIC_DISPATCH(max_pool)(call); };
  kernels["max_pool2d_grad"] = [](const OpCall& call) { return HWY_DYNAMIC_DISPATCH(max_pool_grad)(call); };
  bf16["max_pool2d"] = bf16["max_pool2d_grad"] = any_mixture;
}

}  // namespace sidelight::cpu
#endif
