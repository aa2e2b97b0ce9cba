// A thread packs a block of b's columns, which stays in its second-level cache, and streams rows of a past
// it. Each sum is made whole in one register, so the results do not depend on which thread takes which rows.
#include "cpu/product/streamed_product.hpp"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>

#include "cpu/parts.hpp"
#include "cpu/product/tiles.hpp"

namespace sidelight::cpu {
namespace {

/// 640 KiB, of a cache of 1 MiB or more.
constexpr int64_t most_block_words = int64_t{160} * 1024;
/// With fewer for each thread, packing costs more than it gains.
constexpr int64_t least_rows_a_thread = 96;
/// In words. With less, storing a tile takes too large a share of its time.
constexpr int64_t least_depth = 128;
/// So many that a thread which is held up, as on a shared core, delays no other.
constexpr int64_t pieces_a_thread = 16;

int64_t depth_in_words(const OpCall& call) {
  return call.inputs[0].shape[1] / (call.inputs[0].dtype == DType::bf16 ? 2 : 1);
}

class StreamedProduct {
 public:
  StreamedProduct(const OpCall& call, const TileLoops& loops)
      : call_(call),
        loops_(loops),
        rows_(call.inputs[0].shape[0]),
        depth_(depth_in_words(call)),
        columns_(call.outputs[0].shape.back()),
        threads_(omp_get_max_threads()) {
    const int64_t widest_block = most_block_words / depth_ / tile_columns * tile_columns;
    block_columns_ = part_size(columns_, divide_up(columns_, widest_block), tile_columns);
    blocks_ = divide_up(columns_, block_columns_);
    // Where the blocks alone are nearly enough, no two threads pack the same.
    const int64_t pieces = pieces_a_thread * threads_;
    piece_rows_ = part_size(rows_, 2 * blocks_ >= pieces ? 1 : divide_up(pieces, blocks_), tile_rows);
    for (size_t input = 2; input < call.inputs.size(); ++input) {
      (call.inputs[input].rank() == 1 ? bias_ : addend_) = input;
    }
  }

  size_t workspace_bytes() const { return threads_ * depth_ * block_columns_ * sizeof(Word); }

  void operator()(const Arguments& arguments) const {
    const int64_t pieces_a_block = divide_up(rows_, piece_rows_);
    const auto* all_panels = static_cast<const Word*>(arguments.packed);
#pragma omp parallel num_threads(threads_)
    {
      Word* panels = static_cast<Word*>(arguments.workspace) + omp_get_thread_num() * depth_ * block_columns_;
      int64_t packed_block = -1;
#pragma omp for schedule(dynamic) nowait
      for (int64_t piece = 0; piece < blocks_ * pieces_a_block; ++piece) {
        const int64_t block = piece / pieces_a_block;
        const int64_t first_column = block * block_columns_;
        if (all_panels == nullptr && block != packed_block) {
          pack(arguments, first_column, panels);
          packed_block = block;
        }
        multiply(arguments, piece % pieces_a_block * piece_rows_, first_column,
                 all_panels != nullptr ? all_panels + first_column * depth_ : panels);
      }
    }
  }

  /// Of all blocks, one after the other.
  Packing packing() const {
    const auto pack_all = [*this](const Arguments& arguments, void* packed) {
#pragma omp parallel for num_threads(threads_)
      for (int64_t first = 0; first < columns_; first += block_columns_) {
        pack(arguments, first, static_cast<Word*>(packed) + first * depth_);
      }
    };
    return {.input = 1, .bytes = depth_ * columns_ * sizeof(Word), .run = pack_all};
  }

 private:
  void pack(const Arguments& arguments, int64_t first_column, Word* panels) const {
    const Source b = source(call_, arguments, 1);
    const int64_t stride = call_.inputs[1].shape[1];
    const int64_t columns = std::min(block_columns_, columns_ - first_column);
    if (call_.flag("transpose_b")) {
      loops_.pack_transposed({b + first_column * stride, stride, depth_, columns, panels});
    } else {
      loops_.pack({b + first_column, stride, depth_, columns, panels});
    }
  }

  void multiply(const Arguments& arguments, int64_t first_row, int64_t first_column,
                const Word* panels) const {
    const auto multiply_tiles =
        call_.inputs[0].dtype == DType::bf16 ? loops_.multiply_bf16 : loops_.multiply_f32;
    for (int64_t row = first_row; row < std::min(first_row + piece_rows_, rows_); row += tile_rows) {
      const int64_t corner = row * columns_ + first_column;
      multiply_tiles({.rows = std::min(tile_rows, rows_ - row),
                      .depth = depth_,
                      .columns = std::min(block_columns_, columns_ - first_column),
                      .a = arguments.input<Word>(0) + row * depth_,
                      .panels = panels,
                      .bias = bias_ ? arguments.input(*bias_) + first_column : nullptr,
                      .addend = addend_ ? source(call_, arguments, *addend_) + corner : Source(),
                      .result = target(call_, arguments, 0) + corner,
                      .stride = columns_});
    }
  }

  OpCall call_;
  TileLoops loops_;
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  int threads_;
  int64_t block_columns_;
  int64_t blocks_;
  int64_t piece_rows_;
  /// Which inputs these are.
  std::optional<size_t> bias_;
  std::optional<size_t> addend_;
};

/// AMX is far faster than these tiles, and oneDNN uses it.
bool has_bf16_products_but_no_amx() {
  const auto has = [](unsigned set) { return (dnnl_get_effective_cpu_isa() & set) == set; };
  return has(dnnl_cpu_isa_avx512_core_bf16) && !has(dnnl_cpu_isa_avx512_core_amx);
}

bool suits_streaming(const OpCall& call) {
  const TensorType& a = call.inputs[0];
  if (a.rank() != 2 || call.flag("transpose_a")) {
    return false;
  }
  if (a.dtype == DType::bf16 && (a.shape[1] % 2 != 0 || !has_bf16_products_but_no_amx())) {
    return false;
  }
  return depth_in_words(call) >= least_depth && a.shape[0] >= least_rows_a_thread * omp_get_max_threads() &&
         call.outputs[0].shape.back() % tile_columns == 0 &&
         depth_in_words(call) * tile_columns <= most_block_words;
}

}  // namespace

std::optional<Kernel> streamed_product(const OpCall& call) {
  const TileLoops* loops = tile_loops();
  if (loops == nullptr || !suits_streaming(call)) {
    return std::nullopt;
  }
  const StreamedProduct product(call, *loops);
  return Kernel{.run = product, .workspace_bytes = product.workspace_bytes(), .packing = product.packing()};
}

}  // namespace sidelight::cpu
