// results.json, and a sweep's verdicts.json.
#pragma once

#include "eval/evaluate.hpp"

namespace sidelight {

struct Results {
  /// In the order of their names.
  std::vector<EvaluationResult> evaluations;
  /// Over all training steps, side rows included; an image counts once, with all of its views.
  double images_per_s = 0;
  /// Of training. 0 in the results of version 1.0.0, which did not record them.
  int64_t steps = 0;
  /// Of the program that scored, and the readable images of each set that it read. Earlier results lack both.
  std::string version;
  std::map<std::string, int64_t> set_sizes;

  /// Null if there is none.
  const EvaluationResult* find(const std::string& name) const;
};

/// Adds the verdicts on them, and on the log beside the file.
void write_results(const fs::path& file, const Results& results);
Results read_results(const fs::path& file);

struct Verdict;

void write_verdicts(const fs::path& file, const std::vector<Verdict>& verdicts);
bool is_verdict_file(const fs::path& file);

}  // namespace sidelight
