// The engine's side of sl_graph_table: how a tensor handle reaches its tracer.
#pragma once

#include <sidelight/abi.h>

namespace sidelight {

class Tracer;

sl_graph open_graph_handle(Tracer& tracer);
void close_graph_handle(sl_graph graph);

[[noreturn]] void refuse_stale_tensor();

}  // namespace sidelight
