// knn_bench FOLDER DEVICE THREADS: classifies the features that knn_features.py wrote, writes the predictions
// beside them, and prints the queries a second. speed.py runs it.
#include <fmt/format.h>

#include <fstream>

#include "base/stopwatch.hpp"
#include "eval/knn.hpp"
#include "runtime/load_backend.hpp"

namespace sidelight {
namespace {

/// Straight into the vector, since a second copy would count towards the peak memory.
template <typename T>
std::vector<T> read_array(const fs::path& file) {
  std::vector<T> values(fs::file_size(file) / sizeof(T));
  const auto bytes = static_cast<std::streamsize>(values.size() * sizeof(T));
  if (values.empty() ||
      !std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(values.data()), bytes)) {
    throw std::runtime_error(file.string() + " is empty or cannot be read");
  }
  return values;
}

double queries_per_second(const fs::path& folder, const std::string& device, int threads) {
  const auto labels = read_array<int64_t>(folder / "labels.i64");
  Matrix bank{.rows = std::ssize(labels), .values = read_array<float>(folder / "bank.f32")};
  bank.columns = std::ssize(bank.values) / bank.rows;
  Matrix queries{.columns = bank.columns, .values = read_array<float>(folder / "queries.f32")};
  queries.rows = std::ssize(queries.values) / queries.columns;
  const Classes classes{.known = std::ranges::max(labels) + 1};
  Truths truths;
  for (const int64_t label : labels) {
    truths.push_back({label});
  }
  const std::unique_ptr<Backend> backend = load_backend(device, {.threads = threads});

  const Stopwatch time;
  Integers predictions;
  for (const Numbers& scores : knn_probabilities(
           bank, truths, classes, {classes, truths, /*is_balanced=*/false}, queries, {.neighbours = 200},
           {.backend = *backend, .real = DType::f32, .threads = threads})) {
    predictions.push_back(classes.decide(scores)[0]);
  }
  const double seconds = time.seconds();

  write_file_atomically(folder / "sidelight.i64", {reinterpret_cast<const char*>(predictions.data()),
                                                   predictions.size() * sizeof(int64_t)});
  return static_cast<double>(queries.rows) / seconds;
}

}  // namespace
}  // namespace sidelight

int main(int count, char** arguments) {
  try {
    if (count != 4) {
      throw std::runtime_error("usage: knn_bench FOLDER DEVICE THREADS");
    }
    fmt::println("{}", sidelight::queries_per_second(arguments[1], arguments[2], std::stoi(arguments[3])));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
