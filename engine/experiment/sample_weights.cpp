#include "experiment/sample_weights.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include <algorithm>
#include <cmath>

#include "base/numbers.hpp"
#include "data/tables/kept_columns.hpp"

namespace sidelight {
namespace {

constexpr const char* balance_key = "train.balance";
constexpr const char* sample_weight_key = "train.sample_weight";

}  // namespace

SampleWeights::SampleWeights(Settings& settings)
    : settings_(settings),
      balance_(settings.get<std::string>(balance_key, "none",
                                         "Draws each class or each group of the main set equally often",
                                         sl::one_of({"none", "classes", "groups"}))),
      column_(settings
                  .get_if_given<std::string>(
                      sample_weight_key, "",
                      {"A column of the main set: each image is drawn in proportion to it", "none"})
                  .value_or("")) {}

std::vector<double> SampleWeights::of(const ImageSet& main) const {
  std::vector<double> weights = column_.empty() ? std::vector<double>() : read_column(main);
  if (balance_ != "none") {
    weights.resize(main.size(), 1);
    balance(main, weights);
  }
  return weights;
}

std::vector<double> SampleWeights::read_column(const ImageSet& main) const {
  const KeptColumn column{KeptColumn::Kind::number, column_};
  std::vector<double> weights;
  for (int64_t index = 0; index < main.size(); ++index) {
    const std::string cell = column.of(main, index);
    const double weight = parse_number(cell).value_or(-1);
    if (weight < 0 || !std::isfinite(weight)) {
      settings_.refuse(
          sample_weight_key,
          fmt::format("is '{}', where {} has {}; give each image of data.main a number of at least 0 there",
                      column_, main.name(index), cell.empty() ? "nothing" : cell));
    }
    weights.push_back(weight);
  }
  const double largest = std::ranges::max(weights);
  if (largest == 0) {
    settings_.refuse(sample_weight_key,
                     fmt::format("is '{}', which is 0 for every image; give some a weight", column_));
  }
  // So that no sum overflows.
  for (double& weight : weights) {
    weight /= largest;
  }
  return weights;
}

/// Images without a class or group count as one more.
void SampleWeights::balance(const ImageSet& main, std::vector<double>& weights) const {
  const bool is_by_class = balance_ == "classes";
  const auto kind_of = [&](int64_t index) {
    if (!is_by_class) {
      return main.group(index);
    }
    return main.classes().empty() ? std::string() : std::to_string(main.label(index));
  };
  std::map<std::string, double> totals;
  for (int64_t index = 0; index < main.size(); ++index) {
    totals[kind_of(index)] += weights[index];
  }
  if (totals.size() < 2) {
    settings_.refuse(balance_key, fmt::format("is \"{0}\", but data.main does not divide into {0}; name them "
                                              "with data.main.columns.{1}, or remove it",
                                              balance_, is_by_class ? "label, one for each image" : "group"));
  }
  for (int64_t index = 0; index < main.size(); ++index) {
    weights[index] /= weights[index] > 0 ? totals.at(kind_of(index)) : 1;
  }
}

}  // namespace sidelight
