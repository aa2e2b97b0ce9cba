#include <algorithm>
#include <ranges>

#include "api/detail/loaded_encoder.hpp"
#include "api/detail/outputs.hpp"
#include "eval/cached_set.hpp"
#include "eval/suggestions.hpp"
#include "report/csv_table.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_suggestions = 2000;
constexpr std::string_view suggestions_header = "id,name,stands_for\n";

/// Adds the images of a set that have what is to be predicted to `features`, and their hashes to `known`.
void add_labelled(const Experiment& experiment, const std::string& set, const Encoded& encoded, int threads,
                  const std::function<bool(int64_t)>& is_labelled, Matrix& features,
                  std::set<uint64_t>& known) {
  const CachedSet listed(experiment.data, set, threads);
  const std::vector<uint64_t> hashes = content_hashes(experiment.data, set, threads);
  for (const int64_t row : listed.rows()) {
    if (const int64_t place = listed.place_of(row); is_labelled(place) && known.insert(hashes[row]).second) {
      std::ranges::copy(encoded.features.row(place), std::back_inserter(features.values));
      ++features.rows;
    }
  }
}

std::vector<Suggested> choose_images(const Session& session, const NewImages& input,
                                     const SuggestRequest& request) {
  if (request.count < 1 || request.count > most_suggestions) {
    throw InputError("the count is {}, but must be from 1 to {}", request.count, most_suggestions);
  }
  const int threads = session.compute.threads;
  const Experiment& run = session.experiment;
  Plan plan = plan_features(run, session.compute);
  check_plan_on_gpu(plan);
  const Encoded pool = encode_set(input.data(), input.set_name(), plan, session.states, threads);
  warn_of_unreadable(input.reader());

  Matrix labelled{.columns = pool.features.columns};
  std::set<uint64_t> known;
  for (const EvaluationSettings& evaluation : run.evaluations) {
    if (run.data.open_if_present(evaluation.fit) != nullptr) {
      const Encoded fit = encode_set(run.data, evaluation.fit, plan, session.states, threads);
      add_labelled(
          run, evaluation.fit, fit, threads,
          [&](int64_t place) { return evaluation.needs->has_target(*fit.images, place); }, labelled, known);
    }
  }
  // Where every image has a label, those are more likely the names of batches than work that is done.
  const auto has_label = [&](int64_t place) { return !pool.images->labels(place).empty(); };
  if (!std::ranges::all_of(std::views::iota(int64_t{0}, pool.features.rows), has_label)) {
    add_labelled(input.experiment(), input.set_name(), pool, threads, has_label, labelled, known);
  }

  const CachedSet listed(input.data(), input.set_name(), threads);
  const std::vector<uint64_t> hashes = content_hashes(input.data(), input.set_name(), threads);
  if (std::ranges::all_of(listed.rows(), [&](int64_t row) { return known.contains(hashes[row]); })) {
    remark("The run has a label for each of these images, so they are chosen as if it had none");
    known.clear();
    labelled = {.columns = labelled.columns};
  }
  Integers rows;
  Integers places;
  for (const int64_t row : listed.rows()) {
    if (known.insert(hashes[row]).second) {
      rows.push_back(row);
      places.push_back(listed.place_of(row));
    }
  }
  if (std::ssize(rows) < request.count) {
    throw InputError("the count is {}, but only {} different images have no label; lower it", request.count,
                     rows.size());
  }
  std::vector<Suggested> chosen;
  for (const auto [row, stands_for] :
       suggest_rows(pool.features.select(places), labelled, request.count, request.seed, session.compute)) {
    chosen.push_back({rows[row], pool.images->name(places[row]), stands_for});
  }
  return chosen;
}

}  // namespace

std::vector<Suggested> Encoder::suggest(const Context& context, const ImageSource& images,
                                        const SuggestRequest& request) const {
  const ContextScope scope(context);
  const std::scoped_lock held(loaded_->lock);
  return choose_images(loaded_->session, NewImages(loaded_->manifest, images), request);
}

std::vector<Suggested> Encoder::suggest(const Context& context, const ImageSource& images,
                                        const SuggestRequest& request, const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  claim_output(
      out,
      {"suggest", {".csv"}, [](const fs::path& file) { return file_starts_with(file, suggestions_header); }},
      input.experiment());
  const std::scoped_lock held(loaded_->lock);
  std::vector<Suggested> chosen = choose_images(loaded_->session, input, request);
  std::string lines(suggestions_header);
  for (const Suggested& one : chosen) {
    lines += csv_line({input.reader().set().id(one.index), one.name, static_cast<double>(one.stands_for)});
  }
  write_file_atomically(out.path, lines);
  return chosen;
}

}  // namespace sidelight
