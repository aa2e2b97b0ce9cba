// The header that every plugin includes. It needs C++17 and no library.
#pragma once

#include <sidelight/gradients.hpp>
#include <sidelight/layers.hpp>
#include <sidelight/losses.hpp>
#include <sidelight/resizing.hpp>
#include <sidelight/selection.hpp>
#include <sidelight/transformer.hpp>
#include <sidelight/weights.hpp>

namespace sl {

/// One training step while it is traced. Main rows come first and side rows last.
class Step {
 public:
  explicit Step(const detail::Frame& frame) : frame_(frame) {}

  /// Augmented images, in the order in which the method declared its views.
  Tensor view(size_t index) const {
    const Tensors views = frame_.get("views");
    if (index >= views.size()) {
      throw Error("view " + std::to_string(index) + " was asked for, but the method has " +
                  std::to_string(views.size()) + "; declare each with Setup::view");
    }
    return views[index];
  }

  /// All copies of the view of that name.
  Tensors views(const std::string& name) const { return frame_.get("views." + name); }
  /// The class of each main row, as [main_rows, 1] indices. The method must have called Setup::classes.
  Tensor labels() const {
    const Tensors labels = frame_.get("labels");
    if (labels.empty()) {
      throw Error("labels were asked for, but the method's constructor did not call Setup::classes");
    }
    return labels[0];
  }

  /// Numbers in [0, 1), drawn anew for each step from the seed, the step and the row.
  Tensor uniform(const Shape& shape) const { return detail::draw(frame_.scope(), "uniform", shape); }

  /// The same, with mean 0 and deviation 1.
  Tensor normal(const Shape& shape) const { return detail::draw(frame_.scope(), "normal", shape); }
  /// For each of `rows` rows, `count` different indices below `size`, in random order.
  Tensor choose(int64_t rows, int64_t count, int64_t size) const {
    return top_k(uniform({rows, size}), count).indices;
  }

  int64_t rows() const { return main_rows() + side_rows(); }
  int64_t main_rows() const { return detail::fact(frame_.scope(), "main_rows").as<int64_t>(); }
  int64_t side_rows() const { return detail::fact(frame_.scope(), "side_rows").as<int64_t>(); }

  /// Adds a named scalar to the loss, and logs it.
  void loss(const std::string& name, const Tensor& term) const {
    detail::check(frame_.scope().table->add_loss(frame_.scope(), name.c_str(), term.handle()));
  }
  /// Logs a scalar that trains one module or encoder and nothing else. That module then learns from its own
  /// losses alone, though the gradients of the others still pass through it.
  template <typename Part>
  void own_loss(const std::string& name, const Tensor& term, const Part& module) const {
    detail::check(frame_.scope().table->add_own_loss(module.scope(), name.c_str(), term.handle()));
  }

  /// Logs a scalar that is no part of the loss.
  void log(const std::string& name, const Tensor& scalar) const {
    detail::check(frame_.scope().table->add_metric(frame_.scope(), name.c_str(), scalar.handle()));
  }

  /// Offers [rows, width] tensors to regularizers, or [rows, tokens, width]. Each holds the batch's rows for
  /// one view, or for several in a row. The host itself publishes `features`: the output of each call of the
  /// first encoder.
  void publish(const std::string& name, const Tensors& tensors) const {
    frame_.put("published." + name, tensors);
  }
  /// Empty if the method has published nothing under that name.
  Tensors published(const std::string& name) const { return frame_.get("published." + name); }

  /// For regularizers: the sum of the method's terms.
  Tensor base_loss() const {
    const Tensors total = frame_.get("base_loss");
    if (total.empty()) {
      throw Error("only a regularizer can read the base loss");
    }
    return total[0];
  }

 private:
  detail::Frame frame_;
};

/// What the three kinds share. A plugin derives from one of them, and has a constructor that takes a Setup&.
/// Its functions run once for each plan, not once for each step, and must trace the same graph each time.
struct Plugin {
  virtual ~Plugin() = default;

  /// Traced after the optimiser's update and before the teachers'. It may assign to parameters, and use
  /// tensors that it has kept from the same step. It also applies to a frozen parameter.
  virtual void after_update() {}
};

struct Method : Plugin {
  virtual void step(Step& step) = 0;
};

struct Regularizer : Plugin {
  virtual void step(Step& step) = 0;
};

struct EncoderPlugin : Plugin {
  virtual void encode(EncoderCall& call) = 0;
};

namespace detail {

template <typename Type, typename Base>
sl_plugin describe_plugin(int32_t kind, const char* name) {
  static_assert(std::is_base_of_v<Base, Type>, "the plugin must derive from the base class of its kind");
  const auto create = [](sl_scope scope, void** instance) {
    return guard([&] {
      if (scope.table->size < sizeof(sl_host_table)) {
        throw Error("it was built for a newer Sidelight; upgrade, or rebuild it with this program's SDK");
      }
      Setup setup(scope);
      *instance = static_cast<Base*>(new Type(setup));
    });
  };
  const auto trace = [](void* instance, sl_scope scope, sl_frame* frame) {
    return guard([&] {
      if constexpr (std::is_same_v<Base, EncoderPlugin>) {
        EncoderCall call({scope, frame});
        static_cast<Base*>(instance)->encode(call);
      } else {
        Step step({scope, frame});
        static_cast<Base*>(instance)->step(step);
      }
    });
  };
  const auto destroy = [](void* instance) { delete static_cast<Base*>(instance); };
  const auto after_update = [](void* instance) {
    return guard([&] { static_cast<Base*>(instance)->after_update(); });
  };
  return {sizeof(sl_plugin), SL_ABI_VERSION, kind, name, create, trace, destroy, after_update};
}

}  // namespace detail
}  // namespace sl

// The name is stored after a label, so that the host knows what a file holds without running any of its code.
#define SIDELIGHT_DETAIL_EXPORT(kind, label, Base, name, Type)                            \
  extern "C" __attribute__((visibility("default"))) const sl_plugin* sidelight_plugin() { \
    static const char labelled_name[] = label name;                                       \
    static const sl_plugin plugin =                                                       \
        sl::detail::describe_plugin<Type, Base>(kind, labelled_name + sizeof(label) - 1); \
    return &plugin;                                                                       \
  }

// One of these ends a plugin's source. The name is a string literal.
#define SIDELIGHT_METHOD(name, Type) \
  SIDELIGHT_DETAIL_EXPORT(SL_METHOD, "<Sidelight> method ", sl::Method, name, Type)
#define SIDELIGHT_ENCODER(name, Type) \
  SIDELIGHT_DETAIL_EXPORT(SL_ENCODER, "<Sidelight> encoder ", sl::EncoderPlugin, name, Type)
#define SIDELIGHT_REGULARIZER(name, Type) \
  SIDELIGHT_DETAIL_EXPORT(SL_REGULARIZER, "<Sidelight> regularizer ", sl::Regularizer, name, Type)

/// For an encoder that says which pretrained weights it recognises, so that `encoder.plugin` may be left out.
/// `tensors` is a string literal such as "stem.weight & *.gate.bias | conv1.weight". Each part between '|' is
/// one library's naming, and fits weights that have every tensor that it lists. '*' stands for any text.
#define SIDELIGHT_ENCODER_RECOGNISING(name, Type, tensors) \
  SIDELIGHT_ENCODER(name "\0<Sidelight> recognises " tensors, Type)
