#include "eval/learning_curve.hpp"

#include "base/random.hpp"
#include "eval/logistic.hpp"
#include "eval/preparation.hpp"

namespace sidelight {

std::map<int64_t, Answers> answer_with_few_labels(const FitTask& task, const ImageSet& whole_fit_set,
                                                  const Matrix& queries, const Compute& compute) {
  constexpr int64_t draws = 3;
  // Standardising needs no labels, so it may use the images that a draw leaves out.
  const Preparation prepare(task.fit.features, task.evaluation.linear.is_unit,
                            task.evaluation.linear.is_standardised);
  const Matrix prepared = prepare(task.fit.features);
  const Matrix prepared_queries = prepare(queries);
  std::map<int64_t, Answers> answers;
  for (const int64_t labels : {1, 2, 5, 10, 20, 50, 200, 1000}) {
    if (2 * labels * task.classes.known > whole_fit_set.size()) {
      break;
    }
    for (int64_t draw = 0; draw < draws; ++draw) {
      Integers rows;
      Integers taken(task.classes.known);
      for (const int64_t row : Random(task.seed, "few labels", draw).permutation(prepared.rows)) {
        if (++taken[task.fit.truths[row][0]] <= labels) {
          rows.push_back(row);
        }
      }
      const Labelled few{{.features = prepared.select(rows)}, select_items(task.fit.truths, rows)};
      const LinearHead head =
          fit_roughly({task.evaluation, task.classes, few, nullptr, task.seed}, few.features, 1, compute);
      answers[labels].repeats.push_back(head.probabilities(prepared_queries, compute));
    }
  }
  return answers;
}

}  // namespace sidelight
