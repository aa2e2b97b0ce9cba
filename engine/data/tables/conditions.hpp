// Tests on the cells of a row, such as "CD3e > 500 and site in caecum, rectum".
#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

struct Comparison {
  enum class Test { less, at_most, greater, at_least, among, not_among };

  std::string column;
  Test test = Test::among;
  /// One number, unless the test is among or not_among.
  std::vector<std::string> values;
};

/// Holds where all its comparisons do.
struct Condition {
  std::string text;
  std::vector<Comparison> comparisons;
};

struct ClassRule {
  std::string name;
  Condition condition;
};

/// Throws InputError if the text is malformed.
Condition parse_condition(const std::string& text);
/// The text of a condition with all of `own`, and those comparisons of `inherited` whose columns it does not
/// name.
std::string combine_conditions(const std::string& inherited, const std::string& own);
/// From "NAME: CONDITION".
ClassRule parse_class_rule(const std::string& text);

/// Throws InputError if no row is left, as does label_by_rules.
void keep_where(Sheet& sheet, const Condition& condition);
/// Labels the rows that meet the rules of exactly one class, and drops the others with a warning.
void label_by_rules(Sheet& sheet, const std::vector<ClassRule>& rules);

}  // namespace sidelight
