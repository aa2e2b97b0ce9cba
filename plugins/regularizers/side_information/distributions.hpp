// From the tensors that a method publishes to p_main and p_side.
#pragma once

#include <sidelight/plugin.hpp>

namespace side_information {

/// The mean distribution of the main rows, and that of the side rows, over all views.
struct MainAndSide {
  sl::Tensor main;
  sl::Tensor side;
};

class Distributions {
 public:
  explicit Distributions(const sl::Setup& setup)
      : halves_side_anchors_(setup.option("side_anchor_weight", "share",
                                          "The weight in the second cross term",
                                          sl::one_of({"share", "half"})) == "half"),
        // Only "auto" has cross terms, so a manifest that weighs one of them gets it by default.
        softmax_input_(setup.option("softmax_input", halves_side_anchors_ ? "auto" : "standardised",
                                    "What the softmax is applied to. \"auto\" takes the method's own "
                                    "probabilities, or else is \"raw\"",
                                    sl::one_of({"auto", "raw", "l2", "standardised", "backbone"}))),
        embedding_name_(softmax_input_ == "backbone" ? "features" : "embedding") {
    if (halves_side_anchors_ && softmax_input_ != "auto") {
      setup.mark_idle("side_anchor_weight", "softmax_input", "without the cross terms of \"auto\"");
    }
  }

  bool halves_side_anchors() const { return halves_side_anchors_; }

  /// Whether the method's own probabilities are used in place of a softmax of its embeddings.
  bool has_anchors_and_targets(const sl::Step& step) const {
    return (softmax_input_ == "auto" || step.published(embedding_name_).empty()) &&
           !step.published("anchor_probabilities").empty() && !step.published("target_probabilities").empty();
  }

  /// The published tensors that the distributions are computed from. Refuses a method that has none.
  sl::Tensors source(const sl::Step& step) const {
    if (!step.published(embedding_name_).empty()) {
      return step.published(embedding_name_);
    }
    if (!has_anchors_and_targets(step)) {
      throw sl::Error("the method publishes no '" + embedding_name_ +
                      "', so side information cannot act on it");
    }
    return step.published("anchor_probabilities");
  }

  MainAndSide of_embeddings(const sl::Step& step) const {
    sl::Tensors views = split_into_views(source(step), step);
    for (sl::Tensor& view : views) {
      if (softmax_input_ == "l2") {
        view = unit(view);
      } else if (softmax_input_ == "standardised") {
        // Most losses ignore the embedding's scale, so it could grow until the softmax had no gradient.
        view = standardise(view);
      }
      view = softmax(view);
    }
    return average(views, step);
  }

  static MainAndSide of_anchors(const sl::Step& step) {
    return average(split_into_views(step.published("anchor_probabilities"), step), step);
  }
  static MainAndSide of_targets(const sl::Step& step) {
    return average(split_into_views(step.published("target_probabilities"), step), step);
  }

 private:
  /// A published tensor may hold several views in a row, or tokens, which are averaged.
  static sl::Tensors split_into_views(const sl::Tensors& published, const sl::Step& step) {
    sl::Tensors views;
    for (const sl::Tensor& tensor : published) {
      const sl::Tensors parts = split_rows(tensor.rank() == 3 ? mean(tensor, 1) : tensor, step.rows());
      views.insert(views.end(), parts.begin(), parts.end());
    }
    return views;
  }

  static MainAndSide average(const sl::Tensors& views, const sl::Step& step) {
    sl::Tensors main_rows;
    sl::Tensors side_rows;
    for (const sl::Tensor& view : views) {
      main_rows.push_back(slice(view, 0, 0, step.main_rows()));
      side_rows.push_back(slice(view, 0, step.main_rows(), step.rows()));
    }
    return {mean(concat(main_rows, 0), 0), mean(concat(side_rows, 0), 0)};
  }

  bool halves_side_anchors_;
  std::string softmax_input_;
  std::string embedding_name_;
};

}  // namespace side_information
