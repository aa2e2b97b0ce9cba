#pragma once

#include "data/augmentation.hpp"
#include "data/statistics.hpp"
#include "graph/tracer.hpp"
#include "host/settings.hpp"
#include "runtime/state_store.hpp"

namespace sidelight {

/// Reads [views.NAME], whose keys may also be given once for all views under [views].
ViewSettings read_view(Settings& settings, const std::string& name, ImageShape source);

/// The inputs of a graph that starts from source images: one batch, and the draws for each view.
constexpr const char* images_input = "engine.images";
std::string draws_input(size_t view);
TensorType images_type(int64_t rows, ImageShape shape);
TensorType draws_type(int64_t rows);

/// The states that hold the main set's statistics.
constexpr const char* mean_state = "engine.normalisation.mean";
constexpr const char* deviation_state = "engine.normalisation.deviation";
void write_normalisation(StateStore& states, const ChannelStatistics& statistics, DType real);

/// Augments and normalises the batch of source images.
Tensor trace_view(Tracer& tracer, const TensorType& images, size_t index, const ViewSettings& view);

}  // namespace sidelight
