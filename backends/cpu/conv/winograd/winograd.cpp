// Maps are cut into tiles, and both tiles and weights are transformed to points. At each point the
// convolution is one matrix product: [tiles, source channels] by [source channels, result channels].
// Tiles go through in blocks, so that their points are still in the cache when they are multiplied.
#include "cpu/conv/winograd/winograd.hpp"

#include <omp.h>

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <utility>

#include "cpu/conv/direct.hpp"
#include "cpu/conv/winograd/tiled_map.hpp"
#include "cpu/conv/winograd/weight_panels.hpp"
#include "cpu/product/packed_weights.hpp"
#include "cpu/product/panel.hpp"

namespace sidelight::cpu {
namespace winograd {
namespace {

constexpr int64_t mebibyte_floats = (int64_t{1} << 20) / sizeof(float);

template <typename Work>
void repeat(int64_t count, bool in_parallel, const Work& work) {
  if (in_parallel) {
#pragma omp parallel for schedule(static)
    for (int64_t index = 0; index < count; ++index) {
      work(index);
    }
  } else {
    for (int64_t index = 0; index < count; ++index) {
      work(index);
    }
  }
}

/// A worker takes a fixed run of tiles through buffers of its own. It is one thread, or all of them.
struct Schedule {
  bool threads_share_blocks;
  int64_t workers;
  int64_t block_tiles;
};

/// One map's points for a block of tiles, as [point, tile, channel].
struct PointBuffer {
  float* data;
  int64_t tile_stride;
  int64_t point_stride;

  float* at(int64_t point, int64_t tile) const { return data + point * point_stride + tile * tile_stride; }
};

struct Block {
  int64_t first_tile;
  int64_t tiles;
  /// How many tiles the worker's next block has.
  int64_t next_tiles;
  bool is_first;
  PointBuffer source;
  PointBuffer result;
  float* weights;
};

/// The workspace holds the transformed weights, then each worker's buffers. For the weight gradient, whose
/// source and result are those of the forward pass, each worker adds into its own copy of the weights.
class Convolution {
 public:
  Convolution(const ConvShape& shape, ConvPass pass)
      : shape_(shape),
        pass_(pass),
        transforms_(transforms_for(shape, pass)),
        multiplier_(panel_multiplier()),
        weights_(shape, pass, transforms_, multiplier_.panel_width) {
    MapSize source{shape.batch, shape.height, shape.width, shape.in_channels};
    MapSize result{shape.batch, shape.out_height(), shape.out_width(), shape.out_channels};
    if (pass == ConvPass::grad_input) {
      std::swap(source, result);
    }
    const int64_t side = transforms_.result.side;
    const int64_t rows = divide_up(result.height, side);
    const int64_t columns = divide_up(result.width, side);
    const auto bytes = static_cast<int64_t>(size_of(shape.dtype));
    source_ = {source,
               source.channels * bytes,
               transforms_.source,
               transforms_.source_step,
               transforms_.source_padding,
               rows,
               columns};
    result_ = {result, result.channels * bytes, transforms_.result, side, 0, rows, columns};
    tiles_ = shape.batches * shape.batch * rows * columns;
    schedule_ = choose_schedule(omp_get_max_threads());
  }

  size_t workspace_bytes() const { return sizeof(float) * workspace_floats(schedule_); }

  size_t weight_bytes() const { return sizeof(float) * weights_.floats(); }

  void transform_weights(const Arguments& arguments, void* points) const {
    weights_.to_points(arguments.input(shape_.batches), static_cast<float*>(points));
  }

  void apply_weights(const Arguments& arguments, const void* points) const {
    for_each_block(static_cast<float*>(arguments.workspace), [&](Block block) {
      // This pass only reads them.
      block.weights = static_cast<float*>(const_cast<void*>(points));
      convolve(block, {arguments.inputs.data()}, {arguments.outputs.data()}, shape_.finish.of(arguments));
    });
  }

  void find_weight_gradient(const Arguments& arguments) const {
    auto* workspace = static_cast<float*>(arguments.workspace);
    for_each_block(workspace, [&](const Block& block) {
      add_weight_gradient(block, {arguments.inputs.data(), 2}, {arguments.inputs.data() + 1, 2});
    });
    weights_.from_points(workspace, schedule_.workers, arguments.output(0));
  }

 private:
  /// Threads that work apart never wait, nor fetch points from another core's cache, but each of their blocks
  /// reads all weights. So large weights need longer blocks, and enough tiles to fill one a thread. Otherwise
  /// all threads share one large block, and each reads only its part of the weights.
  Schedule choose_schedule(int64_t threads) const {
    const bool weights_stay_cached = weights_.floats() <= 3 * mebibyte_floats;
    const Schedule apart{false, threads, (weights_stay_cached ? 4 : 8) * PanelMultiplier::rows_at_once};
    const int64_t least_tiles = weights_stay_cached ? PanelMultiplier::rows_at_once : apart.block_tiles;
    if (tiles_ >= threads * least_tiles && workspace_floats(apart) <= 64 * mebibyte_floats) {
      return apart;
    }
    const int64_t tile_floats = transforms_.points * (source_.size.channels + result_.size.channels);
    const int64_t most_tiles = std::max<int64_t>(72, threads * mebibyte_floats / 4 / tile_floats);
    const int64_t even_share = divide_up(tiles_, divide_up(tiles_, most_tiles));
    return {true, 1, divide_up(even_share, PanelMultiplier::rows_at_once) * PanelMultiplier::rows_at_once};
  }

  static PointBuffer buffer_for(const TiledMap& map, const Schedule& schedule, float* data = nullptr) {
    const int64_t tile_stride = padded_stride(map.size.channels);
    return {data, tile_stride, padded_stride(schedule.block_tiles * tile_stride)};
  }
  int64_t buffer_floats(const Schedule& schedule) const {
    return transforms_.points *
           (buffer_for(source_, schedule).point_stride + buffer_for(result_, schedule).point_stride);
  }
  int64_t weight_copies(const Schedule& schedule) const {
    return pass_ == ConvPass::grad_weight ? schedule.workers : 1;
  }
  int64_t workspace_floats(const Schedule& schedule) const {
    return weight_copies(schedule) * weights_.floats() + schedule.workers * buffer_floats(schedule);
  }

  template <typename Work>
  void for_each_block(float* workspace, const Work& work) const {
    repeat(schedule_.workers, !schedule_.threads_share_blocks, [&](int64_t worker) {
      const int64_t copies = weight_copies(schedule_);
      float* weights = workspace + worker % copies * weights_.floats();
      float* buffers = workspace + copies * weights_.floats() + worker * buffer_floats(schedule_);
      const PointBuffer source = buffer_for(source_, schedule_, buffers);
      const PointBuffer result = buffer_for(result_, schedule_, source.at(transforms_.points, 0));
      const int64_t begin = tiles_ * worker / schedule_.workers;
      const int64_t end = tiles_ * (worker + 1) / schedule_.workers;
      for (int64_t tile = begin; tile < end; tile += schedule_.block_tiles) {
        const int64_t tiles = std::min(schedule_.block_tiles, end - tile);
        const int64_t next_tiles = std::min(schedule_.block_tiles, end - tile - tiles);
        work(Block{tile, tiles, next_tiles, tile == begin, source, result, weights});
      }
    });
  }

  /// The next panel of weights, and this panel's share of the next point's tiles.
  std::array<std::span<const std::byte>, 4> upcoming(const Block& block, int64_t point, int64_t panel) const {
    const int64_t panels = weights_.panels();
    const auto share_of = [&](const PointBuffer& buffer) {
      const size_t floats = point + 1 < transforms_.points ? block.tiles * buffer.tile_stride / panels : 0;
      return std::as_bytes(std::span(buffer.at(point + 1, 0) + panel * floats, floats));
    };
    const float* weights =
        block.weights + weights_.offset(point + (panel + 1) / panels, (panel + 1) % panels);
    return {std::as_bytes(std::span(weights, source_.size.channels * multiplier_.panel_width)),
            share_of(block.source), share_of(block.result)};
  }

  /// Computes `product_at(point, panel)` for all of both. Memory is idle meanwhile, so a thread that works
  /// alone fetches its next block's part of the maps.
  template <typename Void, typename ProductAt>
  void multiply(const Block& block, Batches<const void> source, Batches<Void> result,
                const ProductAt& product_at) const {
    const int64_t products = transforms_.points * weights_.panels();
    const auto next_source = source_.memory_of(source, block.first_tile + block.tiles, block.next_tiles);
    const auto next_result = result_.memory_of(result, block.first_tile + block.tiles, block.next_tiles);
    repeat(products, schedule_.threads_share_blocks, [&](int64_t index) {
      if (!schedule_.threads_share_blocks) {
        prefetch(next_source, index, products);
        prefetch(next_result, index, products);
      }
      const int64_t point = index / weights_.panels();
      const int64_t panel = index % weights_.panels();
      PanelProduct product = product_at(point, panel);
      if (index + 1 < products) {
        product.upcoming = upcoming(block, point, panel);
      }
      multiplier_.multiply(product);
    });
  }

  void convolve(const Block& block, Batches<const void> source, Batches<void> result,
                const Finish& finish) const {
    repeat(block.tiles, schedule_.threads_share_blocks, [&](int64_t tile) {
      source_.to_points(source, block.first_tile + tile, block.source.at(0, tile), block.source.point_stride);
    });
    multiply(block, source, result, [&](int64_t point, int64_t panel) {
      return PanelProduct{.rows = block.tiles,
                          .depth = source_.size.channels,
                          .columns = weights_.channels_in(panel),
                          .a = block.source.at(point, 0),
                          .a_row_stride = block.source.tile_stride,
                          .a_depth_stride = 1,
                          .b = block.weights + weights_.offset(point, panel),
                          .b_stride = multiplier_.panel_width,
                          .c = block.result.at(point, 0) + weights_.first_channel(panel),
                          .c_stride = block.result.tile_stride};
    });
    repeat(block.tiles, schedule_.threads_share_blocks, [&](int64_t tile) {
      result_.from_points(block.result.at(0, tile), block.result.point_stride, result,
                          block.first_tile + tile);
      if (!shape_.finish.is_empty()) {
        finish_tile(finish, result, block.first_tile + tile);
      }
    });
  }

  void finish_tile(const Finish& finish, Batches<void> result, int64_t tile) const {
    const auto pixels = result_.window(result, tile);
    const int64_t side = result_.transform.side;
    const int64_t channels = result_.size.channels;
    for (auto row = pixels.begin(); row < pixels.begin() + side * side && *row != nullptr; row += side) {
      const int64_t element = (static_cast<std::byte*>(*row) - result[0]) / result_.pixel_bytes * channels;
      finish_rows(finish.from(element, 0), {*row, shape_.dtype}, side - std::count(row, row + side, nullptr),
                  channels, channels);
    }
  }

  void add_weight_gradient(const Block& block, Batches<const void> dy, Batches<const void> x) const {
    repeat(block.tiles, schedule_.threads_share_blocks, [&](int64_t tile) {
      source_.to_points(x, block.first_tile + tile, block.source.at(0, tile), block.source.point_stride);
      result_.to_points(dy, block.first_tile + tile, block.result.at(0, tile), block.result.point_stride);
    });
    multiply(block, x, dy, [&](int64_t point, int64_t panel) {
      return PanelProduct{
          .rows = source_.size.channels,
          .depth = block.tiles,
          .columns = weights_.channels_in(panel),
          .a = block.source.at(point, 0),
          .a_row_stride = 1,
          .a_depth_stride = block.source.tile_stride,
          .b = block.result.at(point, 0) + weights_.first_channel(panel),
          .b_stride = block.result.tile_stride,
          .c = block.weights + weights_.offset(point, panel),
          .c_stride = multiplier_.panel_width,
          .earlier = block.is_first ? nullptr : block.weights + weights_.offset(point, panel)};
    });
  }

  ConvShape shape_;
  ConvPass pass_;
  Transforms transforms_;
  PanelMultiplier multiplier_;
  WeightPanels weights_;
  TiledMap source_{};
  TiledMap result_{};
  int64_t tiles_ = 0;
  Schedule schedule_{};
};

/// The share of direct convolution's products up to which this algorithm is faster. Direct weight gradients
/// are slow, above all on small strided maps. bf16 vectors multiply twice as fast as float32, and AMX many
/// times.
double largest_share_of_products(const ConvShape& shape, ConvPass pass) {
  if (shape.dtype == DType::f32) {
    return pass == ConvPass::grad_weight ? 1 : 0.75;
  }
  return bf16_unit() == Bf16Unit::tiles ? 0 : 0.375;
}

}  // namespace
}  // namespace winograd

bool winograd_supports(const ConvShape& shape) {
  return shape.kernel_height == 3 && shape.kernel_width == 3 && shape.padding == 1 && shape.stride <= 2 &&
         shape.groups == 1 && shape.in_channels % line_floats == 0 && shape.out_channels % line_floats == 0;
}

bool winograd_pays(const ConvShape& shape, ConvPass pass) {
  if (!winograd_supports(shape)) {
    return false;
  }
  const winograd::Transforms transforms = winograd::transforms_for(shape, ConvPass::forward);
  const int64_t images = shape.batches * shape.batch;
  const int64_t tiles = images * divide_up(shape.out_height(), transforms.result.side) *
                        divide_up(shape.out_width(), transforms.result.side);
  const int64_t points = transforms.points;
  // The weights of a fused convolution are frozen, and so are transformed only once.
  const bool repays_weight_transform = tiles >= (shape.finish.is_empty() ? 64 : 32);
  const bool weights_fit = points * shape.in_channels * shape.out_channels <= 48 * winograd::mebibyte_floats;

  // Tiles that overhang a small map waste work.
  const auto direct_products = static_cast<double>(9 * images * shape.out_height() * shape.out_width());
  const bool saves_work = static_cast<double>(points * tiles) <=
                          winograd::largest_share_of_products(shape, pass) * direct_products;
  return repays_weight_transform && weights_fit && saves_work;
}

Kernel winograd_conv(const ConvShape& shape, ConvPass pass) {
  using winograd::Convolution;
  const Convolution convolution(shape, pass);
  if (pass == ConvPass::grad_weight) {
    return {std::bind_front(&Convolution::find_weight_gradient, convolution), convolution.workspace_bytes()};
  }
  return with_packed_weights(shape, convolution.weight_bytes(), convolution.workspace_bytes(),
                             std::bind_front(&Convolution::transform_weights, convolution),
                             std::bind_front(&Convolution::apply_weights, convolution));
}

}  // namespace sidelight::cpu
