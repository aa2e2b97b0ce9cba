#pragma once

#include "report/page/subject.hpp"

namespace sidelight {

struct Verdict {
  enum class Tone { good, unclear, bad };

  Tone tone;
  std::string headline;
  std::string detail;
};

/// For one subject, whether training helped; for several, which is best. One for each evaluation.
std::vector<Verdict> judge_scores(const std::vector<Subject>& subjects);

}  // namespace sidelight
