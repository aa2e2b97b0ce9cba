// What a plugin declares while it is created: options, parameters, state, schedules, views and encoders.
#pragma once

#include <sidelight/encoder.hpp>
#include <sidelight/limits.hpp>
#include <sidelight/schedules.hpp>
#include <sidelight/state.hpp>

#include <functional>
#include <optional>

namespace sl {

/// A part of each image, or an image paired with it, that the manifest declares in [components.NAME].
struct Component {
  std::string name;
  int64_t channels;
};

/// How a view differs from one augmented copy of the whole image.
struct ViewKind {
  /// Copies, each with its own random draws.
  int64_t count = 1;
  /// Its default size as a share of the first view's, rounded to a multiple of `multiple`.
  double scale = 1;
  int64_t multiple = 1;
  /// The name of the component that it shows.
  std::string component;
};

/// A place in the model's tree. Its parameters and states get its path in front of their names.
class Setup {
 public:
  explicit Setup(sl_scope scope) : scope_(scope) {}
  sl_scope scope() const { return scope_; }

  Setup child(const std::string& name) const {
    sl_scope child;
    detail::check(scope_.table->child(scope_, name.c_str(), &child));
    return Setup(child);
  }

  // Each declares a key of the plugin's manifest table and returns its value. The default gives the type.

  bool option(const char* name, bool fallback, const char* help) const {
    return declare_option(name, fallback, help, {}).as<bool>();
  }
  int64_t option(const char* name, int64_t fallback, const char* help, const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<int64_t>();
  }
  int64_t option(const char* name, int fallback, const char* help, const Attributes& limits = {}) const {
    return option(name, int64_t{fallback}, help, limits);
  }
  double option(const char* name, double fallback, const char* help, const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<double>();
  }
  std::string option(const char* name, const char* fallback, const char* help,
                     const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<std::string>();
  }
  Integers option(const char* name, const Integers& fallback, const char* help,
                  const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<Integers>();
  }
  Numbers option(const char* name, const Numbers& fallback, const char* help,
                 const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<Numbers>();
  }
  template <typename T>
  auto option(const char* name, std::initializer_list<T> fallback, const char* help,
              const Attributes& limits = {}) const {
    using List = std::conditional_t<std::is_integral_v<T>, Integers, Numbers>;
    return option(name, List(fallback.begin(), fallback.end()), help, limits);
  }

  /// A number, or nothing if the key is "auto", which is its default.
  std::optional<double> option_or_auto(const char* name, const char* help, Attributes limits = {}) const {
    limits.emplace("or_number", true);
    const Value value = declare_option(name, "auto", help, limits);
    return value.kind() == SL_NUMBER ? std::optional<double>(value.as<double>()) : std::nullopt;
  }

  /// Stops with the manifest's file and line for `option`. The reason continues a sentence that starts
  /// with the option's key, such as "must be even". A copy of the Setup can also refuse while a step is
  /// traced.
  void refuse(const char* option, const std::string& reason) const {
    detail::check(scope_.table->refuse(scope_, option, reason.c_str()));
  }

  /// Says that the value of the option `cause`, or of none if that is empty, leaves `option` without effect.
  /// The host refuses a user who typed it. The reason continues "KEY has no effect", as in "with one view".
  void mark_idle(const std::string& option, const std::string& cause, const std::string& reason) const {
    const Value why = Texts({cause, reason});
    detail::check(scope_.table->set_fact(scope_, ("idle." + option).c_str(), detail::to_c(why)));
  }
  /// Whether the manifest gives the option, so that its default need not be worked out.
  bool is_given(const std::string& option) const {
    return detail::fact(scope_, ("given." + option).c_str()).as<bool>();
  }

  /// The same for any key or table of the manifest, by its whole name.
  bool manifest_has(const std::string& key) const {
    return detail::fact(scope_, ("has." + key).c_str()).as<bool>();
  }

  Parameter parameter(const std::string& name, const Shape& shape, Attributes start) const {
    start.emplace("trained", true);
    return Parameter(state(name, shape, std::move(start)));
  }
  State state(const std::string& name, const Shape& shape, Attributes start) const {
    start.emplace("shape", shape);
    int64_t id = 0;
    detail::check(scope_.table->declare_state(scope_, name.c_str(), detail::CAttributes(start), &id));
    return {scope_, id};
  }

  /// `function` must depend on its argument alone, or a resumed run would differ.
  Schedule schedule(const std::string& name, std::function<double(const Progress&)> function) const {
    using Function = std::function<double(const Progress&)>;
    const sl_schedule callback{
        new Function(std::move(function)),
        [](void* closure, const sl_progress* now, double* value) {
          return detail::guard([&] {
            *value = (*static_cast<Function*>(closure))({now->step, now->total_steps, now->steps_per_epoch});
          });
        },
        [](void* closure) { delete static_cast<Function*>(closure); }};
    int64_t id = 0;
    detail::check(scope_.table->declare_schedule(scope_, name.c_str(), callback, &id));
    return {scope_, id};
  }

  /// Gives the parameters of a module, an encoder or a child Setup rules of their own: the table
  /// [optimiser.groups.NAME], with these defaults. With a `name` among them, the group has an optimiser of
  /// its own.
  template <typename Part>
  void group(const std::string& name, const Part& module, Attributes defaults) const {
    defaults.emplace("match", detail::fact(module.scope(), "path").template as<std::string>() + ".*");
    suggest("optimiser.groups." + name, defaults);
  }

  /// Tells `plugin check` why the loss need not fall in a short run.
  void waive_falling_loss(const std::string& reason) const {
    detail::check(scope_.table->set_fact(scope_, "loss_waiver", detail::to_c(reason)));
  }

  /// The channels of the images.
  int64_t channels() const { return detail::fact(scope_, "channels").as<int64_t>(); }
  /// The height and width of the main set's images. Views may have other sizes.
  Integers image_size() const { return detail::fact(scope_, "image_size").as<Integers>(); }
  /// The height and width of the view of that name. A method declares its views before it asks.
  Integers view_size(const std::string& name = "first") const {
    return detail::fact(scope_, ("view_size." + name).c_str()).as<Integers>();
  }
  /// How many images the main set has; 0 if it is absent. That lists the set, and a finished run opens
  /// without it, so ask only for the default of an option that is not given.
  int64_t main_images() const { return detail::fact(scope_, "main_images").as<int64_t>(); }
  /// The rows of each training batch: all, the main ones, and the side ones.
  int64_t rows() const { return main_rows() + side_rows(); }
  int64_t main_rows() const { return detail::fact(scope_, "main_rows").as<int64_t>(); }
  int64_t side_rows() const { return detail::fact(scope_, "side_rows").as<int64_t>(); }

  // For regularizers.

  /// The run's `optimiser.name`.
  std::string optimiser() const { return detail::fact(scope_, "optimiser_name").as<std::string>(); }

  /// The last axis of what Step::published will give. A method that publishes no such thing is refused.
  int64_t published_width(const std::string& name) const {
    return detail::fact(scope_, ("published_width." + name).c_str()).as<int64_t>();
  }

  // For methods.

  /// The number of classes in the main set. A run whose main set has no labels is refused.
  int64_t classes() const { return detail::fact(scope_, "classes").as<int64_t>(); }
  /// The manifest's components. If it has none, those that the method has suggested; or else the whole image.
  std::vector<Component> components() const {
    const Value names = detail::fact(scope_, "component_names");
    const Value channels = detail::fact(scope_, "component_channels");
    std::vector<Component> list;
    for (const std::string& name : names.as<Texts>().list()) {
      list.push_back({name, channels.as<Integers>().at(list.size())});
    }
    return list;
  }

  /// A new encoder from the manifest's [encoder] table. The first is the one evaluated and exported.
  /// Traits: `channels`, if its images do not have the main set's; `features`, to end it in a linear layer
  /// `fc` of that width.
  Encoder encoder(const char* name = "encoder", const Attributes& traits = {}) const {
    sl_scope encoder;
    detail::check(scope_.table->create_encoder(scope_, name, detail::CAttributes(traits), &encoder));
    return Encoder(encoder);
  }
  /// The manifest's [teacher], through its lens if it has one. It takes any view and no mask, and outputs
  /// `features`, `map` and `heat`. The token_width() is that of its `map`.
  Encoder frozen_teacher() const { return encoder("teacher", {{"frozen_teacher", true}}); }
  /// Starts as a copy of the modules. After each update, copy = momentum * copy + (1 - momentum) * original.
  template <typename... Modules>
  Teacher teacher(const char* name, const Schedule& momentum, const Modules&... modules) const {
    const std::vector<sl_scope> scopes{modules.scope()...};
    int64_t id = 0;
    detail::check(
        scope_.table->declare_teacher(scope_, name, scopes.data(), scopes.size(), momentum.id(), &id));
    return {scope_, id};
  }
  /// Adds a view, with this method's defaults for the keys of [views.NAME]. A method that adds none gets
  /// two, `first` and `second`. The first must show the whole image, and evaluations take its size.
  void view(const std::string& name, const Attributes& defaults = {}, const ViewKind& kind = {}) const {
    const Attributes traits{{"count", kind.count},
                            {"scale", kind.scale},
                            {"multiple", kind.multiple},
                            {"component", kind.component}};
    detail::check(scope_.table->declare_view(scope_, name.c_str(), detail::CAttributes(traits)));
    suggest("views." + name, defaults);
  }
  /// This plugin's defaults for keys of a table of the manifest: `views`, `views.NAME`, `optimiser`,
  /// `optimiser.groups.NAME`, `components.NAME`, `regularizer.NAME` or `pretrained`; for `normalise` of
  /// `data.main`; or for `steps` of `train`, and its `batch_size` until the rows have been asked for.
  void suggest(const std::string& table, const Attributes& defaults) const {
    for (const auto& [key, value] : defaults) {
      std::string full_key = table;
      full_key.append(".").append(key);
      detail::check(scope_.table->suggest(scope_, full_key.c_str(), detail::to_c(value)));
    }
  }

  // For encoders.

  /// Says how many features the encoder gives.
  void set_width(int64_t width) const {
    detail::check(scope_.table->set_fact(scope_, "width", detail::to_c(width)));
  }
  /// For an encoder whose tokens are not as wide as its features.
  void set_token_width(int64_t width) const {
    detail::check(scope_.table->set_fact(scope_, "token_width", detail::to_c(width)));
  }
  /// Says that the encoder has a token for each square patch of this side, outputs them as `tokens`, and
  /// applies masks through EncoderCall::replace and EncoderCall::keep.
  void set_patch_size(int64_t side) const {
    detail::check(scope_.table->set_fact(scope_, "patch", detail::to_c(side)));
  }

 private:
  Value declare_option(const char* name, const Value& fallback, const char* help,
                       const Attributes& limits) const {
    sl_value value;
    detail::check(scope_.table->option(scope_, name, detail::to_c(fallback), help,
                                       detail::CAttributes(limits), &value));
    return detail::from_c(value);
  }

  sl_scope scope_;
};

}  // namespace sl
