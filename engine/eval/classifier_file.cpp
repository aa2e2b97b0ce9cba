#include "eval/classifier_file.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "base/json_depth.hpp"
#include "formats/safetensors.hpp"

namespace sidelight {
namespace {

constexpr int64_t classifier_format = 2;
constexpr std::array output_names{"classes", "number", "outline"};
constexpr const char* centre_name = "head.centre";
constexpr const char* weight_name = "head.weight";
constexpr const char* bias_name = "head.bias";

Classifier read_checked(const SafetensorsReader& reader) {
  const auto field = [&](const char* name) {
    return nlohmann::json::parse(shallow_json(reader.metadata().at(name), reader.file().string()));
  };
  if (const int64_t format = field("format_version"); format > classifier_format) {
    throw InputError("{} has format {}, but this version of Sidelight reads formats up to {}; upgrade it",
                     reader.file().string(), format, classifier_format);
  }
  Classifier classifier{.classes = field("classes"),
                        .head = {.is_unit = field("unit"),
                                 .is_multi_label = field("multi_label"),
                                 .centre = reader.read(centre_name).numbers(),
                                 .weight = reader.read(weight_name).numbers(),
                                 .bias = reader.read(bias_name).numbers()},
                        .is_for_crops = field("crops")};
  if (field("format_version") > 1) {
    const auto* name = std::ranges::find(output_names, reader.metadata().at("output"));
    if (name == output_names.end()) {
      throw std::out_of_range("it has an unknown output");
    }
    classifier.output = static_cast<Classifier::Output>(name - output_names.begin());
    classifier.is_without_lens = field("without_lens");
  }
  classifier.head.gives_numbers = classifier.output == Classifier::Output::number;
  const LinearHead& head = classifier.head;
  if (head.bias.size() != classifier.classes.size() ||
      head.weight.size() != head.bias.size() * head.centre.size()) {
    throw std::length_error("its classes and tensors do not fit each other");
  }
  for (const auto& [name, type] : reader.types()) {
    if (name != centre_name && name != weight_name && name != bias_name) {
      classifier.encoder[name] = reader.read(name);
    }
  }
  return classifier;
}

}  // namespace

void Classifier::install_encoder(StateStore& states, DType real) const {
  const TensorTypes types = states.types();
  for (const auto& [name, value] : encoder) {
    if (!types.contains(name) || types.at(name).shape != value.shape()) {
      throw InputError("the classifier's {} does not fit this run's encoder; `sidelight eval` writes it anew",
                       name);
    }
    states.write(name, value.converted_to(real));
  }
}

void Classifier::need_width(int64_t features) const {
  if (features != std::ssize(head.centre)) {
    throw InputError(
        "the classifier takes {} features, but this run's encoder gives {}; `sidelight eval` writes it anew",
        head.centre.size(), features);
  }
}

void write_classifier(const fs::path& file, const Classifier& classifier) {
  const LinearHead& head = classifier.head;
  const int64_t width = std::ssize(head.centre);
  const int64_t classes = std::ssize(head.bias);
  NamedTensors tensors{{centre_name, {{DType::f32, {width}}, head.centre}},
                       {weight_name, {{DType::f32, {classes, width}}, head.weight}},
                       {bias_name, {{DType::f32, {classes}}, head.bias}}};
  for (const auto& [name, value] : classifier.encoder) {
    tensors[name] = value.converted_to(DType::f32);
  }
  TensorTypes types;
  for (const auto& [name, value] : tensors) {
    types[name] = value.type();
  }
  const std::string names =
      nlohmann::json(classifier.classes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  write_safetensors(file, types,
                    {{"format_version", format_value(classifier_format)},
                     {"classes", names},
                     {"unit", format_value(head.is_unit)},
                     {"multi_label", format_value(head.is_multi_label)},
                     {"output", output_names.at(static_cast<size_t>(classifier.output))},
                     {"without_lens", format_value(classifier.is_without_lens)},
                     {"crops", format_value(classifier.is_for_crops)}},
                    [&](const std::string& name) { return tensors.at(name); });
}

Classifier read_classifier(const fs::path& file) {
  const SafetensorsReader reader(file);
  try {
    return read_checked(reader);
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& reason) {
    throw InputError("{} is damaged ({}); `sidelight eval` writes it anew", file.string(), reason.what());
  }
}

}  // namespace sidelight
