#include "experiment/evaluation_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "data/sets/image_part.hpp"
#include "experiment/migration.hpp"

namespace sidelight {
namespace {

using Overlap = EvaluationSettings::Overlap;

/// A set that has been learnt from before another is scored.
struct SeenSet {
  std::string name;
  /// Such as "the encoder is trained on".
  std::string use;
  Marks marks;
  /// Whether it was learnt from without its labels.
  bool is_unlabelled = false;
};

/// The rows of a part that have one kind of tie with a seen set.
struct TiedRows {
  int64_t count = 0;
  int64_t first = 0;
};

std::string describe_tie(Tie tie, const std::string& other) {
  switch (tie) {
    case Tie::origin:
      return fmt::format("are in data.{} too, wholly or in part", other);
    case Tie::pixels:
      return fmt::format("have copies in data.{}", other);
    default:
      return fmt::format("share a group with data.{}", other);
  }
}

class RowChooser {
 public:
  /// Without `threads`, no image is decoded, and absent sets are passed over.
  RowChooser(const Experiment& experiment, const EvaluationSettings& evaluation, std::optional<int> threads)
      : experiment_(experiment),
        data_(experiment.data),
        evaluation_(evaluation),
        threads_(threads),
        table_(key_in("eval", evaluation.name)) {}

  EvaluationRows choose() {
    EvaluationRows rows{labelled_part(evaluation_.fit), labelled_part(evaluation_.validate),
                        labelled_part(evaluation_.score)};
    const bool has_folds = evaluation_.folds > 0;
    const SeenSet fit{evaluation_.fit, "the classifiers are fitted on", rows.fit.marks};
    keep_apart(rows.validate, "validate", evaluation_.validate, fit);
    for (const SeenSet& trained : trained_sets()) {
      // Only training on labels can make a set a poor one to choose on.
      if (!trained.is_unlabelled) {
        keep_apart(rows.validate, "validate", evaluation_.validate, trained);
      }
      keep_apart(has_folds ? rows.fit : rows.score, has_folds ? "folds" : "score",
                 has_folds ? evaluation_.fit : evaluation_.score, trained);
    }
    keep_apart(rows.score, "score", evaluation_.score, fit);
    keep_apart(rows.score, "score", evaluation_.score,
               {evaluation_.validate, "settings are chosen on", rows.validate.marks});
    for (SetPart* part : {&rows.fit, &rows.validate, &rows.score}) {
      part->images = part->images ? with_copies_grouped(part->images, part->marks) : nullptr;
    }
    if (has_folds && rows.fit.images) {
      need_enough_groups(*rows.fit.images);
    }
    rows.notes = std::move(notes_);
    return rows;
  }

 private:
  std::span<const uint64_t> hashes_of(const std::string& name) const {
    return threads_ ? data_.pixel_hashes(name, *threads_) : std::span<const uint64_t>();
  }

  SetPart labelled_part(const std::string& name) const {
    const auto set = name.empty() ? nullptr : threads_ ? data_.open(name) : data_.open_if_present(name);
    if (set == nullptr) {
      return {};
    }
    const Marks marks = marks_of(*set, hashes_of(name));
    const auto unreadable = threads_ ? data_.unreadable(name).reasons() : std::map<int64_t, std::string>();
    SetPart part;
    Integers indices;
    int64_t readable = 0;
    for (int64_t index = 0; index < set->size(); ++index) {
      if (unreadable.contains(index)) {
        continue;
      }
      if (evaluation_.needs->has_target(*set, index)) {
        part.rows.push_back(readable);
        part.marks.push_back(marks[index]);
        indices.push_back(index);
      }
      ++readable;
    }
    part.images = select_images(set, std::move(indices));
    return part;
  }

  /// Folds are for those with too few images to hold any out of training, so there only labels count.
  std::vector<SeenSet> trained_sets() const {
    const bool counts_images = evaluation_.folds == 0 && evaluation_.overlap != Overlap::unlabelled;
    std::vector<SeenSet> sets;
    for (const std::string& name : experiment_.trained_sets()) {
      const bool has_labels = name == "main" && experiment_.class_count() > 0;
      if (!has_labels && !counts_images) {
        continue;
      }
      SeenSet& seen = sets.emplace_back(
          name, has_labels ? "the method trains on the labels of" : "the encoder is trained on");
      seen.is_unlabelled = !has_labels;
      if (const auto set = data_.open_if_present(name)) {
        seen.marks = marks_of(*set, hashes_of(name));
      }
      if (const auto recorded = data_.record().trained.find(name); recorded != data_.record().trained.end()) {
        seen.marks.insert(seen.marks.end(), recorded->second.begin(), recorded->second.end());
      }
    }
    return sets;
  }

  /// Two sources may each have a patient 7.
  bool have_one_source(const std::string& a, const std::string& b) const {
    return data_.source(a).path == data_.source(b).path;
  }

  void keep_apart(SetPart& part, const char* role, const std::string& name, const SeenSet& seen) {
    if (part.images == nullptr || seen.marks.empty()) {
      return;
    }
    const HeldOutRows others(seen.marks);
    std::map<Tie, TiedRows> tied;
    Integers kept;
    for (int64_t row = 0; row < std::ssize(part.marks); ++row) {
      if (const std::optional<Tie> tie = others.find_tie(part.marks[row])) {
        ++tied.try_emplace(*tie, TiedRows{.first = row}).first->second.count;
      } else {
        kept.push_back(row);
      }
    }
    const bool is_old = is_evaluation_of_earlier_release(experiment_.settings(), table_);
    const bool keeps_all = evaluation_.overlap == Overlap::any || (kept.empty() && is_old);
    for (const auto& [tie, rows] : tied) {
      const std::string fault =
          fmt::format("{} of the {} images of data.{}, such as {}{}, {}", rows.count, part.marks.size(), name,
                      part.images->name(rows.first),
                      tie == Tie::group ? fmt::format(" of '{}'", part.images->group(rows.first)) : "",
                      describe_tie(tie, seen.name));
      if (keeps_all) {
        notes_.push_back(fmt::format("{}, so the scores may be too high", fault));
      } else if (tie == Tie::group && evaluation_.overlap == Overlap::automatic &&
                 !have_one_source(name, seen.name) && tied.size() == 1 && !is_old) {
        refuse_namesakes(role, name, seen, fault);
      } else if (kept.empty()) {
        refuse_all_seen(role, seen, fault);
      } else {
        notes_.push_back(fmt::format("{}, so they are left out", fault));
      }
    }
    if (!tied.empty() && !keeps_all) {
      SetPart rest{.images = select_images(part.images, kept)};
      for (const int64_t row : kept) {
        rest.rows.push_back(part.rows[row]);
        rest.marks.push_back(part.marks[row]);
      }
      part = std::move(rest);
    }
  }

  [[noreturn]] void refuse_namesakes(const char* role, const std::string& name, const SeenSet& seen,
                                     const std::string& fault) const {
    experiment_.settings().refuse(key_in(table_, role),
                                  fmt::format("would leak: {0}. If those are the same patients, {1}.overlap "
                                              "= \"drop\" leaves them out of data.{2}, and "
                                              "data.{3}.apart_from = [\"{2}\"] out of data.{3}. If they only "
                                              "have the same names, tell them apart, as with "
                                              "data.{2}.columns.group = \"{2} {{COLUMN}}\"",
                                              fault, table_, name, seen.name));
  }

  [[noreturn]] void refuse_all_seen(const char* role, const SeenSet& seen, const std::string& fault) const {
    experiment_.settings().refuse(
        key_in(table_, role),
        fmt::format("has no image that is new: {} data.{}, and {}. Hold images out with `fraction`, `split` "
                    "or `apart_from`; or "
                    "set {}.overlap = \"{}\" to score seen ones, which gives scores that may be too high",
                    seen.use, seen.name, fault, table_, seen.is_unlabelled ? "unlabelled" : "any"));
  }

  void need_enough_groups(const ImageSet& fit) const {
    if (const int64_t groups = std::ranges::max(number_groups(fit)) + 1; groups < evaluation_.folds) {
      experiment_.settings().refuse(
          table_ + ".folds",
          fmt::format("is {0}, but data.{1} has only {2} groups or images; lower it, or name other groups "
                      "as data.{1}.columns.group",
                      evaluation_.folds, evaluation_.fit, groups));
    }
  }

  const Experiment& experiment_;
  const DataSets& data_;
  const EvaluationSettings& evaluation_;
  std::optional<int> threads_;
  std::string table_;
  std::vector<std::string> notes_;
};

}  // namespace

EvaluationRows choose_evaluation_rows(const Experiment& experiment, const EvaluationSettings& evaluation,
                                      int threads) {
  return RowChooser(experiment, evaluation, threads).choose();
}

void check_evaluation_rows(const Experiment& experiment, const EvaluationSettings& evaluation) {
  RowChooser(experiment, evaluation, std::nullopt).choose();
}

}  // namespace sidelight
