#include "eval/evaluate.hpp"

#include "eval/classifiers.hpp"

namespace sidelight {
namespace {

/// Numbers classes by name, in the order in which they are first met, since sets may list different ones.
class ClassNumbers {
 public:
  int64_t count() const { return std::ssize(numbers_); }

  Integers labels_of(const ImageSet& set) {
    Integers labels(set.size());
    for (int64_t index = 0; index < set.size(); ++index) {
      labels[index] = numbers_.try_emplace(set.classes()[set.label(index)], count()).first->second;
    }
    return labels;
  }

 private:
  std::map<std::string, int64_t> numbers_;
};

Metrics measure(const ClassScores& scores, const Integers& labels, int64_t classes) {
  return summarise(count_confusion(labels, best_classes(scores), classes));
}

/// One set of encoder weights. Each set of images goes through it once, however many evaluations use it.
class Judge {
 public:
  Judge(const Experiment& experiment, const Compute& compute, const Plan& plan, const StateStore& states)
      : data_(experiment.data), compute_(compute), encoder_(plan, states) {}

  EncoderScores score(const EvaluationSettings& evaluation) {
    ClassNumbers classes;
    const Encoded& fitted = encode(evaluation.fit);
    const Integers fit_labels = classes.labels_of(*fitted.images);
    const LabelledFeatures fit{fitted.features, fit_labels, classes.count()};
    const Encoded& scored = encode(evaluation.score);
    const Integers labels = classes.labels_of(*scored.images);
    const Matrix& queries = scored.features;
    return {.linear = measure(linear_probe_scores(fit, queries, evaluation.linear, compute_), labels,
                              classes.count()),
            .knn = measure(knn_scores(fit, queries, evaluation.knn, compute_), labels, classes.count())};
  }

 private:
  struct Encoded {
    Matrix features;
    /// The readable ones, a row of features each.
    std::shared_ptr<const ImageSet> images;
  };

  const Encoded& encode(const std::string& set) {
    if (!encoded_.contains(set)) {
      UnreadableImages& reader = data_.unreadable(set);
      encoded_[set] = {extract_features(encoder_, reader, compute_.threads), reader.readable_part()};
    }
    return encoded_.at(set);
  }

  const DataSets& data_;
  Compute compute_;
  Executor encoder_;
  std::map<std::string, Encoded> encoded_;
};

}  // namespace

std::vector<EvaluationResult> evaluate(const Experiment& experiment, const Compute& compute,
                                       const StateStore& states) {
  std::vector<EvaluationResult> results;
  if (experiment.evaluations.empty()) {
    return results;
  }
  const Plan plan = plan_features(experiment, compute);
  {
    Judge trained(experiment, compute, plan, states);
    for (const EvaluationSettings& evaluation : experiment.evaluations) {
      results.push_back({.name = evaluation.name, .trained = trained.score(evaluation)});
    }
  }

  StateStore starting_states(compute.backend);
  experiment.initialise(starting_states, compute.real);
  for (const std::string& name : experiment.normalisation.states()) {
    starting_states.write(name, states.read(name));
  }
  Judge untrained(experiment, compute, plan, starting_states);
  for (size_t index = 0; index < results.size(); ++index) {
    results[index].untrained = untrained.score(experiment.evaluations[index]);
  }
  return results;
}

}  // namespace sidelight
