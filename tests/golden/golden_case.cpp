#include "golden_case.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/text.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, ',');) {
    parts.push_back(part);
  }
  return parts;
}

std::vector<std::string> tested_backends() {
  const char* chosen = std::getenv("SIDELIGHT_TEST_BACKEND");
  return chosen != nullptr ? std::vector<std::string>{chosen} : std::vector<std::string>{"reference", "cpu"};
}

}  // namespace

GoldenCase::GoldenCase(const SafetensorsReader& file, std::string case_name, Backend& on)
    : Computation(on), name(std::move(case_name)), file_(file) {}

bool GoldenCase::has(const std::string& key) const {
  return file_.types().contains(name + "." + key) || file_.types().contains(key);
}

HostTensor GoldenCase::tensor(const std::string& key) const {
  return file_.read(file_.types().contains(name + "." + key) ? name + "." + key : key);
}

HostTensor GoldenCase::tensor_at(const std::string& key, int64_t index) const {
  const HostTensor all = tensor(key);
  HostTensor entry({all.type().dtype, {all.shape().begin() + 1, all.shape().end()}});
  std::copy_n(all.data() + index * entry.type().bytes(), entry.type().bytes(), entry.data());
  return entry;
}

std::vector<std::string> GoldenCase::keys_under(const std::string& prefix) const {
  std::vector<std::string> rests;
  for (const auto& [key, type] : file_.types()) {
    for (const std::string& start : {prefix, name + "." + prefix}) {
      if (key.starts_with(start)) {
        rests.push_back(key.substr(start.size()));
      }
    }
  }
  return rests;
}

bool GoldenCase::has_setting(const std::string& setting) const {
  return file_.metadata().contains(name + "." + setting) || file_.metadata().contains(setting);
}

std::string GoldenCase::text(const std::string& setting) const {
  const Metadata& metadata = file_.metadata();
  return metadata.at(metadata.contains(name + "." + setting) ? name + "." + setting : setting);
}

Numbers GoldenCase::numbers(const std::string& setting) const {
  Numbers list;
  for (const std::string& item : split_at_commas(text(setting).substr(1))) {
    list.push_back(std::stod(item));
  }
  return list;
}

Tensor GoldenCase::in(const std::string& input_name) {
  return differentiable_[input_name] = input(input_name, tensor("in." + input_name));
}

void GoldenCase::load_state(const std::string& weight_name, const std::string& state) {
  const HostTensor value = tensor("weight." + weight_name);
  states.write(state, value);
  differentiable_["weight." + weight_name] = tracer.read_state(state, value.type());
}

void GoldenCase::output_with_gradients(const Tensor& y) {
  tracer.output("out.y", y);
  if (has("in.dy")) {
    output_gradients(sum(y * in("dy")));
  }
}

void GoldenCase::output_gradients(const Tensor& scalar) {
  const std::vector<std::string> names = keys_under("grad.");
  Tensors variables;
  for (const std::string& variable : names) {
    variables.push_back(differentiable_.at(variable));
  }
  const Tensors gradients = grad(scalar, variables);
  for (size_t index = 0; index < names.size(); ++index) {
    tracer.output("grad." + names[index], gradients[index]);
  }
}

void GoldenCase::check_outputs() {
  for (const auto& [key, got] : run()) {
    INFO(key);
    CHECK((got.shape().empty() ? Shape{1} : got.shape()) == tensor(key).shape());
    check(key, got.numbers());
  }
}

void GoldenCase::check(const std::string& key, const Numbers& got) {
  INFO(key);
  const HostTensor want = tensor(key);
  const double allowed =
      is_float(want.type().dtype) ? number("atol") + number("rtol") * largest_magnitude(want.numbers()) : 0;
  CHECK(largest_difference(got, want.numbers()) <= allowed);
  checked_.insert(key);
}

std::vector<std::string> GoldenCase::unchecked() const {
  std::vector<std::string> keys;
  for (const std::string prefix : {"out.", "grad."}) {
    for (const std::string& rest : keys_under(prefix)) {
      if (!checked_.contains(prefix + rest)) {
        keys.push_back(prefix + rest);
      }
    }
  }
  return keys;
}

void for_each_case(const std::string& file_stem, const std::function<void(GoldenCase&)>& test) {
  const char* other_folder = std::getenv("SIDELIGHT_GOLDEN");
  const fs::path folder = other_folder != nullptr && *other_folder != 0 ? other_folder : GOLDEN_VECTORS;
  const SafetensorsReader file(folder / (file_stem + ".safetensors"));
  const std::vector<std::string> cases = split_at_commas(file.metadata().at("cases"));
  REQUIRE_FALSE(cases.empty());
  for (const std::string& backend : tested_backends()) {
    for (const std::string& name : cases) {
      INFO(file.file().string() << ", case " << name << ", on " << backend);
      GoldenCase golden(file, name, backend_named(backend));
      test(golden);
      INFO("not compared: " << join(golden.unchecked()));
      CHECK(golden.unchecked().empty());
    }
  }
}

Manifest golden_manifest(const std::vector<std::string>& overrides) {
  const ScratchFolder scratch;
  return load_manifest(scratch.write("golden.toml", R"(
    data.main = { path = "absent", size = 4 }
    encoder = { plugin = "resnet", stages = [1], width = 2, stem = "cifar" }
    method = { plugin = "barlow_twins" }
    train.batch_size = 8
  )"),
                       overrides);
}

}  // namespace sidelight::testing
