// Ways to take a part of a set. Each keeps the rows' order, and throws InputError if none is left.
#pragma once

#include "data/tables/sheet.hpp"

namespace sidelight {

/// The rows whose split is one of those, ignoring case.
void keep_splits(Sheet& sheet, const std::vector<std::string>& splits);

/// Sets Rows::mixed_splits.
void note_mixed_splits(Sheet& sheet);

/// Spreads the groups, or without any the rows, of each class evenly over [0, 1) in a random order, and keeps
/// those in [from, to). So with one seed, ranges that do not overlap share no row and no group.
void keep_fraction(Sheet& sheet, double from, double to, uint64_t seed);

/// At most `count` random rows, in all or of each class. A larger count keeps the same rows and more.
void subsample(Sheet& sheet, int64_t count, uint64_t seed);
void subsample_each_class(Sheet& sheet, int64_t count, uint64_t seed);

/// That many rows, in rising order: the first ones of each class, in proportion to its size.
std::vector<int64_t> first_of_each_class(const Table& table, int64_t count);

}  // namespace sidelight
