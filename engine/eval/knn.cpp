// The backend sees the fit samples a block at a time, so that they are never held twice.
#include "eval/knn.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/work_progress.hpp"

namespace sidelight {
namespace {

constexpr int64_t most_block_rows = 6144;
constexpr int64_t most_batch_rows = 384;
/// Queries are taken in rounds, so that no more neighbours than this are remembered at once.
constexpr int64_t most_neighbours = 1 << 20;

/// The size of the fewest equal parts that are no larger than `most`. Products are fastest for a multiple of
/// 64, so the last part may fall short.
int64_t even_part(int64_t count, int64_t most) {
  const int64_t parts = (count + most - 1) / most;
  return std::min(count, (count + 64 * parts - 1) / (64 * parts) * 64);
}

double squared_length(std::span<const float> row) {
  return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(), [](double x) { return x * x; });
}

/// Features as the search compares them: for the cosine, scaled to length 1.
class Points {
 public:
  Points(const Matrix& given, bool is_euclidean) : features(given), scales_(given.rows, 1) {
    for (int64_t row = 0; row < given.rows && !is_euclidean; ++row) {
      scales_[row] = static_cast<float>(1 / std::max(std::sqrt(squared_length(given.row(row))), 1e-12));
    }
  }

  const Matrix& features;

  /// Fills the input with the rows from `first` on, and with zeros once they run out.
  void upload(Executor& search, const std::string& input, int64_t first) const {
    const Graph& graph = search.plan().graph();
    const TensorType& type = graph.types[graph.inputs.at(input)];
    HostTensor piece({DType::f32, {std::min<int64_t>(type.shape[0], 64), features.columns}});
    for (int64_t done = 0; done < type.shape[0]; done += piece.shape()[0]) {
      const int64_t count = std::min(piece.shape()[0], type.shape[0] - done);
      for (int64_t row = 0; row < count; ++row) {
        copy_row(first + done + row, piece.as<float>().subspan(row * features.columns, features.columns));
      }
      if (type.dtype == DType::f32) {
        search.set_rows(input, done, piece, count);
      } else {
        search.set_rows(input, done, piece.converted_to(type.dtype), count);
      }
    }
  }

 private:
  void copy_row(int64_t row, std::span<float> to) const {
    if (row < features.rows) {
      std::ranges::transform(features.row(row), to.begin(),
                             [scale = scales_[row]](float x) { return x * scale; });
    } else {
      std::ranges::fill(to, 0.0F);
    }
  }

  std::vector<float> scales_;
};

struct Neighbour {
  /// The cosine, or minus half the squared distance up to a term that is the same for all of a query's.
  float nearness;
  uint32_t sample;
};

/// The nearest so far, nearest first.
using Neighbours = std::vector<Neighbour>;

class Search {
 public:
  Search(const Matrix& bank, const Matrix& queries, const KnnSettings& settings, const Compute& compute)
      : is_euclidean_(settings.is_euclidean),
        real_(compute.real),
        bank_(bank, is_euclidean_),
        queries_(queries, is_euclidean_),
        k_(std::min(settings.neighbours, bank.rows)),
        block_rows_(even_part(bank.rows, most_block_rows)),
        batch_rows_(even_part(queries.rows, most_batch_rows)),
        no_states_(compute.backend),
        executor_(Plan(trace(), compute.backend), no_states_) {}

  int64_t queries_a_round() const {
    return std::max<int64_t>(most_neighbours / k_ / batch_rows_, 1) * batch_rows_;
  }

  std::vector<Neighbours> find(int64_t first_query, int64_t count) {
    std::vector<Neighbours> found(count);
    for (int64_t first_sample = 0; first_sample < bank_.features.rows; first_sample += block_rows_) {
      upload_block(first_sample);
      for (int64_t done = 0; done < count; done += batch_rows_) {
        throw_if_stop_requested();
        queries_.upload(executor_, "queries", first_query + done);
        executor_.run();
        merge_results(first_sample, std::span(found).subspan(done, std::min(batch_rows_, count - done)));
      }
    }
    return found;
  }

 private:
  Graph trace() const {
    Tracer tracer(real_);
    const Tensor block = tracer.input("block", Shape{block_rows_, bank_.features.columns});
    const Tensor queries = tracer.input("queries", Shape{batch_rows_, bank_.features.columns});
    const Tensor nearness = linear(queries, block) + tracer.input("offsets", Shape{block_rows_});
    const sl::TopK nearest = top_k(nearness, std::min(k_, block_rows_));
    tracer.output("nearness", nearest.values);
    tracer.output("nearest", nearest.indices);
    return tracer.graph();
  }

  void upload_block(int64_t first) {
    bank_.upload(executor_, "block", first);
    // The rows that pad the last block come after every sample.
    Numbers offsets(block_rows_, -HUGE_VAL);
    for (int64_t row = 0; row < std::min(block_rows_, bank_.features.rows - first); ++row) {
      offsets[row] = is_euclidean_ ? -0.5 * squared_length(bank_.features.row(first + row)) : 0;
    }
    executor_.set_input("offsets", {{real_, {block_rows_}}, offsets});
  }

  void merge_results(int64_t first_sample, std::span<Neighbours> found) const {
    const HostTensor nearness = executor_.output("nearness").converted_to(DType::f32);
    const HostTensor nearest = executor_.output("nearest");
    const int64_t listed = nearest.shape()[1];
    Neighbours fresh;
    Neighbours merged;
    for (int64_t query = 0; query < std::ssize(found); ++query) {
      Neighbours& kept = found[query];
      fresh.clear();
      for (int64_t at = query * listed; at < (query + 1) * listed; ++at) {
        const Neighbour next{nearness.as<float>()[at],
                             static_cast<uint32_t>(first_sample + nearest.as<int64_t>()[at])};
        if (next.sample >= bank_.features.rows ||
            (std::ssize(kept) == k_ && next.nearness <= kept.back().nearness)) {
          break;
        }
        fresh.push_back(next);
      }
      // A merge is stable, so a tie goes to the earlier block.
      merged.resize(kept.size() + fresh.size());
      std::ranges::merge(kept, fresh, merged.begin(), std::greater(), &Neighbour::nearness,
                         &Neighbour::nearness);
      kept.assign(merged.begin(), merged.begin() + std::min(k_, std::ssize(merged)));
    }
  }

  bool is_euclidean_;
  DType real_;
  Points bank_;
  Points queries_;
  int64_t k_;
  int64_t block_rows_;
  int64_t batch_rows_;
  StateStore no_states_;
  Executor executor_;
};

/// Worked out from the features, because the search's expansion of a small distance loses its digits.
double distance(std::span<const float> query, std::span<const float> sample) {
  const auto squared_gap = [](double a, double b) { return (a - b) * (a - b); };
  return std::sqrt(
      std::transform_reduce(query.begin(), query.end(), sample.begin(), 0.0, std::plus(), squared_gap));
}

}  // namespace

void for_each_neighbourhood(const Matrix& bank, const Matrix& queries, const KnnSettings& settings,
                            const Compute& compute,
                            const std::function<void(int64_t query, std::span<const Vote> votes)>& visit) {
  Search search(bank, queries, settings, compute);
  WorkProgress progress("Finding neighbours", queries.rows);
  for (int64_t first = 0; first < queries.rows; first += search.queries_a_round()) {
    progress.advance(std::min(search.queries_a_round(), queries.rows - first));
    const std::vector<Neighbours> found =
        search.find(first, std::min(search.queries_a_round(), queries.rows - first));
    for_each_index(std::ssize(found), compute.threads, [&](int64_t index) {
      const int64_t query = first + index;
      std::vector<Vote> votes;
      votes.reserve(found[index].size());
      for (const auto [nearness, sample] : found[index]) {
        votes.push_back({sample, settings.is_euclidean
                                     ? 1 / (distance(queries.row(query), bank.row(sample)) + 1e-5)
                                     : std::exp(nearness / settings.temperature)});
      }
      visit(query, votes);
    });
  }
}

int64_t usual_neighbours(const Truths& truths) {
  constexpr int64_t fewest = 3;
  constexpr int64_t most = 200;
  std::map<int64_t, int64_t> class_sizes;
  for (const Integers& labels : truths) {
    for (const int64_t label : labels) {
      ++class_sizes[label];
    }
  }
  int64_t neighbours = std::clamp<int64_t>(std::llround(std::sqrt(truths.size())), 1, most);
  for (const auto& [label, size] : class_sizes) {
    neighbours = std::min(neighbours, std::max(size, fewest));
  }
  return neighbours;
}

ClassScores knn_probabilities(const Matrix& bank, const Truths& truths, const Classes& classes,
                              const ClassWeights& weights, const Matrix& queries, const KnnSettings& settings,
                              const Compute& compute) {
  ClassScores scores(queries.rows, Numbers(classes.known));
  for_each_neighbourhood(bank, queries, settings, compute, [&](int64_t query, std::span<const Vote> votes) {
    Numbers& row = scores[query];
    double all_votes = 0;
    for (const Vote& vote : votes) {
      all_votes += vote.weight;
      for (const int64_t label : truths[vote.sample]) {
        row[label] += vote.weight;
      }
    }
    const double all_weighted = std::inner_product(row.begin(), row.end(), weights.with.begin(), 0.0);
    for (int64_t label = 0; label < classes.known; ++label) {
      const double with = row[label] * weights.with[label];
      const double whole =
          classes.is_multi_label ? with + (all_votes - row[label]) * weights.without[label] : all_weighted;
      // As it is written to a table, so that the table gives the same metrics.
      row[label] = static_cast<float>(with / whole);
    }
  });
  return scores;
}

}  // namespace sidelight
