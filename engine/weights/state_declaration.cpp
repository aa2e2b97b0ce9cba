#include "weights/state_declaration.hpp"

#include "base/error.hpp"
#include "base/random.hpp"

namespace sidelight {

StateDeclaration::StateDeclaration(std::string full_name, const Attributes& traits)
    : name(std::move(full_name)), original(name) {
  const std::map<std::string, Start> starts{{"fill", Start::fill},
                                            {"diagonal", Start::diagonal},
                                            {"uniform", Start::uniform},
                                            {"normal", Start::normal}};
  for (const auto& [trait, value] : traits) {
    if (trait == "shape") {
      shape = value.as<Shape>();
    } else if (trait == "trained") {
      is_trained = value.as<bool>();
    } else if (starts.contains(trait)) {
      start = starts.at(trait);
      amount = value.as<double>();
    } else {
      throw InputError("the state {} asks for '{}', which this version of Sidelight does not know", name,
                       trait);
    }
  }
  if (start == Start::diagonal && (shape.size() != 2 || shape[0] != shape[1])) {
    throw InputError("the state {} cannot start as an identity matrix with the shape {}", name,
                     format_shape(shape));
  }
  if (element_count(shape) == 0) {
    throw InputError("the state {} cannot have the empty shape {}", name, format_shape(shape));
  }
}

HostTensor StateDeclaration::initial_value(uint64_t seed, DType real) const {
  if (pretrained) {
    return {{real, shape}, pretrained()};
  }
  Numbers numbers(element_count(shape), amount);
  if (start == Start::diagonal) {
    for (int64_t at = 0; at < std::ssize(numbers); ++at) {
      numbers[at] *= at / shape[1] == at % shape[1] ? 1 : 0;
    }
  } else if (start != Start::fill) {
    Random random(seed, "start of " + original);
    for (double& number : numbers) {
      number *= start == Start::normal ? random.normal() : random.uniform(-1, 1);
    }
  }
  return {{real, shape}, numbers};
}

}  // namespace sidelight
