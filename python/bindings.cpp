// sidelight._native. The package's Python files give it its documented form.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/encoder.hpp"
#include "api/fit.hpp"
#include "api/train.hpp"
#include "base/printable.hpp"
#include "python_call.hpp"

namespace nb = nanobind;

namespace sidelight {
namespace {

using Pixels = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using SharedImages = std::shared_ptr<const GivenImages>;

/// A subclass must be bound after its base, since the last translator is tried first.
template <typename Exception>
void bind_exception(nb::module_& module, const char* name, nb::handle base) {
  PyObject* type = PyErr_NewException(fmt::format("sidelight.{}", name).c_str(), base.ptr(), nullptr);
  module.attr(name) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* payload) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Exception& error) {
          PyErr_SetString(static_cast<PyObject*>(payload), printable(error.what()).c_str());
        }
      },
      type);
}

/// The array takes over the numbers.
nb::ndarray<nb::numpy, float> to_numpy(ImageRows rows) {
  auto* values = new std::vector<float>(std::move(rows.values));
  const nb::capsule owner(values, [](void* held) noexcept { delete static_cast<std::vector<float>*>(held); });
  const auto width = static_cast<size_t>(rows.width);
  return {values->data(), {values->size() / width, width}, owner};
}

void bind_inputs(nb::module_& module) {
  nb::class_<GivenImages>(module, "GivenImages")
      .def(
          "__init__",
          [](GivenImages* self, const Pixels& pixels, char kind) {
            new (self) GivenImages{.pixels = pixels.data(),
                                   .shape = {pixels.shape_ptr(), pixels.shape_ptr() + pixels.ndim()},
                                   .kind = kind,
                                   .item_bytes = static_cast<int64_t>(pixels.itemsize())};
          },
          nb::arg().noconvert(), nb::arg(), nb::keep_alive<1, 2>())
      .def("__init__", [](GivenImages* self,
                          std::vector<fs::path> files) { new (self) GivenImages{.files = std::move(files)}; })
      .def_rw("labels", &GivenImages::labels)
      .def_rw("groups", &GivenImages::groups);
  nb::class_<ManifestSource>(module, "ManifestSource")
      .def(nb::init<fs::path, Overrides, std::string, std::map<std::string, SharedImages>>());
  nb::class_<ImageSource>(module, "ImageSource")
      .def(
          "__init__",
          [](ImageSource* self, const fs::path& name, Overrides overrides,
             const std::optional<SharedImages>& given) {
            new (self) ImageSource{name, std::move(overrides), given.value_or(nullptr)};
          },
          nb::arg(), nb::arg(), nb::arg().none());
}

void bind_run(nb::module_& module) {
  nb::class_<Summary::Verdict>(module, "Verdict")
      .def_ro("headline", &Summary::Verdict::headline)
      .def_ro("detail", &Summary::Verdict::detail);
  nb::class_<Summary>(module, "Summary")
      .def_ro("table", &Summary::table)
      .def_ro("verdicts", &Summary::verdicts)
      .def("text", &Summary::text);
  nb::class_<Run>(module, "Run")
      .def(nb::init<fs::path>())
      .def("need_run", &Run::need_run)
      .def("is_finished", &Run::is_finished)
      .def("results_json", &Run::results_json)
      .def("summary", &Run::summary)
      .def("classes", &Run::classes);
  module.def(
      "train",
      [](const nb::object& options, const ManifestSource& manifest, const fs::path& out,
         std::optional<int64_t> stop_at) {
        return PythonCall(options).run(
            [&](const Context& context) { return train(context, manifest, out, {stop_at}); });
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("fit", [](const nb::object& options, const ImageSource& images, const ImageSource& side,
                       const fs::path& weights, const Overrides& overrides, const fs::path& out) {
    PythonCall(options).run(
        [&](const Context& context) { return fit(context, {images, side, weights, overrides}, out); });
  });
  module.def("export", [](const nb::object& options, const Run& run, const std::string& classifier,
                          const fs::path& out) {
    PythonCall(options).run(
        [&](const Context& context) { return export_run(context, run, classifier, {out}); });
  });
}

void bind_encoder(nb::module_& module) {
  nb::class_<Encoder>(module, "Encoder")
      .def_static("with_classifier",
                  [](const nb::object& options, const Run& run, const std::string& classifier) {
                    return PythonCall(options).run(
                        [&](const Context& context) { return Encoder(context, run, classifier); });
                  })
      .def_static("named",
                  [](const nb::object& options, const fs::path& weights, const Overrides& overrides) {
                    return PythonCall(options).run(
                        [&](const Context& context) { return Encoder::named(context, weights, overrides); });
                  })
      .def("embed",
           [](const Encoder& encoder, const nb::object& options, const ImageSource& images) {
             return to_numpy(PythonCall(options).run(
                 [&](const Context& context) { return encoder.embed(context, images); }));
           })
      .def("names",
           [](const Encoder& encoder, const nb::object& options, const ImageSource& images) {
             // As bytes, since paths need not be UTF-8.
             nb::list names;
             for (const std::string& name : PythonCall(options).run(
                      [&](const Context& context) { return encoder.names(context, images); })) {
               names.append(nb::bytes(name.data(), name.size()));
             }
             return names;
           })
      .def("unlike_side",
           [](const Encoder& encoder, const nb::object& options, const ImageSource& images) {
             return to_numpy(PythonCall(options).run(
                 [&](const Context& context) { return encoder.unlike_side(context, images); }));
           })
      .def(
          "explain",
          [](const Encoder& encoder, const nb::object& options, const ImageSource& images,
             const std::optional<std::string>& class_name) {
            nb::list maps;
            for (ImageMap& map : PythonCall(options).run(
                     [&](const Context& context) { return encoder.explain(context, images, class_name); })) {
              maps.append(to_numpy({std::move(map.values), std::max<int64_t>(map.width, 1)}));
            }
            return maps;
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("suggest",
           [](const Encoder& encoder, const nb::object& options, const ImageSource& images, int64_t count,
              uint64_t seed) {
             nb::list indices;
             for (const Suggested& one : PythonCall(options).run([&](const Context& context) {
                    return encoder.suggest(context, images, {count, seed});
                  })) {
               indices.append(one.index);
             }
             return indices;
           })
      .def("predict", [](const Encoder& encoder, const nb::object& options, const ImageSource& images) {
        return to_numpy(PythonCall(options).run(
            [&](const Context& context) { return encoder.predict(context, images); }));
      });
}

void bind_all(nb::module_& module) {
  module.attr("version") = SIDELIGHT_VERSION;
  module.attr("usual_weights") = usual_weights;
  bind_exception<Error>(module, "Error", PyExc_RuntimeError);
  bind_exception<InputError>(module, "InputError", PyExc_ValueError);
  bind_exception<Diverged>(module, "Diverged", module.attr("Error"));
  bind_exception<Interrupted>(module, "Interrupted", module.attr("Error"));
  bind_inputs(module);
  bind_run(module);
  bind_encoder(module);
}

}  // namespace
}  // namespace sidelight

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) {
  // A notebook's objects outlive the module, which is no leak.
  nb::set_leak_warnings(false);
  sidelight::bind_all(module);
}
