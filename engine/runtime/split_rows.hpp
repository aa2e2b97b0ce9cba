#pragma once

#include <set>

#include "graph/graph.hpp"

namespace sidelight {

/// i64 [1, 1, 1]: which rank runs the graph. The graph itself is the same for all.
constexpr const char* rank_input = "engine.rank";

/// Turns a graph of the whole batch, backward pass included, into one rank's part. Rank r of n gets rows r,
/// r + n, ... of the inputs that are named, so that each has its share of main and of side rows. Other
/// inputs, all outputs and all states stay whole on every rank.
///
/// An op stays on a rank's own rows as far as its row rule allows, and the ranks hold equally many. Before
/// any other op, the rows are gathered. Two kinds of op are collective:
///
///   all_reduce(x1, ..., xn)    the sum of each x over the ranks; a gather is a sum of rows among zeros
///   batch norm and its gradient, with the attribute `ranks`: they sum their statistics over the ranks
Graph split_rows(const Graph& whole, const std::set<std::string>& inputs, int64_t ranks);

/// Like `rank_input` and all_reduce, for the parts of a batch. No backend has this op.
constexpr const char* part_input = "engine.part";
constexpr const char* sum_of_parts = "sum_of_parts";

/// The same for parts that one device runs in turn (stages.hpp). Each takes its rows from the whole inputs,
/// and batch norm has its rows gathered, since parts cannot join their statistics.
Graph split_into_parts(const Graph& whole, const std::set<std::string>& inputs, int64_t parts);

bool is_collective(const OpCall& call);

}  // namespace sidelight
