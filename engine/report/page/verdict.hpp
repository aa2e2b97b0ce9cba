#pragma once

#include "report/page/subject.hpp"

namespace sidelight {

struct Verdict {
  enum class Tone { good, unclear, bad };

  Tone tone;
  std::string headline;
  std::string detail;
};

/// Of each run that has collapsed, or whose regularizer has had no effect.
std::vector<Verdict> judge_training(const std::vector<Subject>& subjects);

/// For each evaluation: of one subject, whether training and the lens helped; of several, which is best.
std::vector<Verdict> judge_scores(const std::vector<Subject>& subjects);

}  // namespace sidelight
