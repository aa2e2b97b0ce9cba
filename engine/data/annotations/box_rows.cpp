#include "data/annotations/box_rows.hpp"

#include <array>
#include <cmath>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/annotations/side_patches.hpp"
#include "data/sets/image_set.hpp"

namespace sidelight {
namespace {

using Frame = AnnotatedFrames::Frame;
using State = AnnotatedFrames::State;
using Take = BoxRecipe::Take;

struct PlacedBox {
  const Box* box;
  Region region;
};

int64_t area_of(const Region& region) {
  return region.height * region.width;
}

int64_t nearest_pixel(double edge) {
  return std::llround(std::clamp(edge, -1e12, 1e12));
}

/// The largest of the four strips around the boxes' joint bounding rectangle.
Region largest_strip(const std::vector<PlacedBox>& boxes, const Frame& frame) {
  int64_t top = frame.height;
  int64_t left = frame.width;
  int64_t bottom = 0;
  int64_t right = 0;
  for (const auto& [box, region] : boxes) {
    top = std::min(top, region.top);
    left = std::min(left, region.left);
    bottom = std::max(bottom, region.top + region.height);
    right = std::max(right, region.left + region.width);
  }
  return std::ranges::max(
      {Region{0, 0, top, frame.width}, Region{bottom, 0, frame.height - bottom, frame.width},
       Region{0, 0, frame.height, left}, Region{0, right, frame.height, frame.width - right}},
      {}, area_of);
}

void refuse_unknown_classes(const AnnotatedFrames& set, const std::vector<std::string>& classes) {
  std::set<std::string> known;
  for (const Box& box : set.boxes) {
    known.insert(box.label);
  }
  for (const std::string& name : classes) {
    if (!known.contains(name)) {
      throw InputError("`box_classes` has '{}', which no box has; {}", name,
                       suggest_name(name, {known.begin(), known.end()}));
    }
  }
}

class RowMaker {
 public:
  RowMaker(const AnnotatedFrames& set, const BoxRecipe& recipe)
      : set_(set), recipe_(recipe), oddities_(set.oddities), inherited_(set.columns.size()) {}

  void add_frame(int64_t frame) {
    frame_ = frame;
    const State state = set_.frames[frame].state;
    if (state == State::unreadable) {
      add_unreadable();
    } else if (state == State::doubtful) {
      count("frames with the name of an annotation in another folder, left out as unknown");
    } else if (state == State::unannotated && !recipe_.unannotated_are_empty) {
      count("frames without an annotation, left out as unknown unless `unannotated = \"empty\"`");
    } else if (!set_.boxes_of(frame).empty()) {
      add_boxes();
    } else if (cuts_patches()) {
      patch_frames_.push_back({frame});
    } else if (recipe_.take == Take::outside) {
      add_row(std::nullopt);
    }
  }

  Rows finish() && {
    add_patches();
    Rows rows{.root = set_.root, .warnings = oddities_.warnings(), .notes = set_.notes};
    if (labels_.size() == 0) {
      throw InputError("none of the {} frames in {} gives a sample {}{}{}", set_.frames.size(),
                       set_.root.string(), recipe_.take == Take::outside ? "free of boxes" : "with a box",
                       rows.warnings.empty() ? "" : "; ", join(rows.warnings, "; "));
    }
    for (size_t index = 0; index < inherited_.size(); ++index) {
      rows.table.set_column(set_.columns[index].first, std::move(inherited_[index]));
    }
    if (recipe_.take != Take::frames) {
      constexpr std::array names{column::top, column::left, column::height, column::width};
      for (size_t index = 0; index < names.size(); ++index) {
        rows.table.set_column(names[index], std::move(region_[index]));
      }
    }
    if (names_.size() > 0) {
      rows.table.set_column(column::name, std::move(names_));
    }
    if (recipe_.take != Take::outside) {
      rows.table.set_column(column::label, std::move(labels_));
      if (!set_.object_column.empty()) {
        rows.table.set_column(set_.object_column, std::move(objects_));
      }
    }
    return rows;
  }

 private:
  void count(std::string_view kind) { oddities_.add(kind, set_.path_of(frame_)); }

  bool cuts_patches() const { return recipe_.take == Take::outside && !recipe_.cuts_strips; }

  bool is_chosen(const Box& box) const {
    return !box.is_void && (recipe_.classes.empty() || std::ranges::count(recipe_.classes, box.label) > 0);
  }

  bool is_large_enough(const Region& region) const {
    // So that a box of exactly the least size passes, however the share was rounded.
    constexpr double slack = 1 + 1e-9;
    const Frame& frame = set_.frames[frame_];
    const double frame_area = static_cast<double>(frame.height) * frame.width;
    return area_of(region) > 0 &&
           static_cast<double>(area_of(region)) * slack >= recipe_.min_area * frame_area &&
           std::hypot(region.height, region.width) * slack >=
               recipe_.min_diagonal * std::hypot(frame.height, frame.width);
  }

  /// In whole pixels within the frame. Nothing if that leaves nothing.
  std::optional<Region> place(const Box& box) {
    const Frame& frame = set_.frames[frame_];
    const int64_t left = nearest_pixel(std::min(box.left, box.right));
    const int64_t right = nearest_pixel(std::max(box.left, box.right));
    const int64_t top = nearest_pixel(std::min(box.top, box.bottom));
    const int64_t bottom = nearest_pixel(std::max(box.top, box.bottom));
    if (left == right || top == bottom) {
      count("boxes of zero area, dropped");
      return std::nullopt;
    }
    Region region{.top = std::max<int64_t>(top, 0), .left = std::max<int64_t>(left, 0)};
    region.height = std::min<int64_t>(bottom, frame.height) - region.top;
    region.width = std::min<int64_t>(right, frame.width) - region.left;
    if (region.height <= 0 || region.width <= 0) {
      count("boxes wholly outside their frame, dropped");
      return std::nullopt;
    }
    if (box.left > box.right || box.top > box.bottom) {
      count("boxes with reversed corners, put in order");
    }
    if (region.height != bottom - top || region.width != right - left) {
      count("boxes past the edge, clipped");
    }
    return region;
  }

  void add_boxes() {
    std::vector<PlacedBox> placed;
    for (const Box& box : set_.boxes_of(frame_)) {
      if (const std::optional<Region> region = place(box)) {
        placed.push_back({&box, *region});
      }
    }
    if (recipe_.take == Take::outside) {
      // What a dropped box was meant to mark could be anywhere in the frame.
      const bool is_known = placed.size() == set_.boxes_of(frame_).size();
      if (cuts_patches()) {
        add_patch_frame(placed, is_known);
      } else if (is_known) {
        add_strip(largest_strip(placed, set_.frames[frame_]));
      }
      return;
    }
    std::erase_if(placed, [&](const PlacedBox& one) { return !is_chosen(*one.box); });
    if (recipe_.take == Take::inside) {
      add_crops(placed);
    } else if (!placed.empty()) {
      add_whole(placed);
    }
  }

  void add_patch_frame(const std::vector<PlacedBox>& boxes, bool gives_patches) {
    PatchFrame& frame =
        patch_frames_.emplace_back(PatchFrame{.number = frame_, .gives_patches = gives_patches});
    for (const auto& [box, region] : boxes) {
      frame.findings.push_back(region);
      if (is_chosen(*box) && !box->is_crowd && is_large_enough(region)) {
        frame.crops.push_back(region);
      }
    }
  }

  void add_patches() {
    if (std::ranges::all_of(patch_frames_, [](const PatchFrame& frame) { return frame.crops.empty(); })) {
      for (const PatchFrame& frame : patch_frames_) {
        frame_ = frame.number;
        if (frame.findings.empty() && frame.gives_patches) {
          count("empty frames taken whole, since there is no crop to cut them like");
          add_row(std::nullopt);
        }
      }
      return;
    }
    const auto patches = place_side_patches(set_, patch_frames_, recipe_.black_level, oddities_);
    for (size_t index = 0; index < patches.size(); ++index) {
      frame_ = patch_frames_[index].number;
      for (const Region& patch : patches[index]) {
        add_row(patch);
        names_.push_back(fmt::format("{}@{}x{}+{}+{}", set_.path_of(frame_), patch.width, patch.height,
                                     patch.left, patch.top));
      }
    }
  }

  void add_strip(const Region& strip) {
    if (is_large_enough(strip)) {
      add_row(strip);
    } else {
      count("frames with no large enough strip beside their boxes, left out");
    }
  }

  void add_crops(const std::vector<PlacedBox>& boxes) {
    for (const auto& [box, region] : boxes) {
      if (box->is_crowd) {
        count("boxes around a crowd, left out");
      } else if (!is_large_enough(region)) {
        count("boxes below `min_diagonal` or `min_area`, left out");
      } else {
        add_row(region, *box, box - set_.boxes_of(frame_).data());
      }
    }
  }

  void add_whole(const std::vector<PlacedBox>& boxes) {
    Box common = *boxes[0].box;
    for (const auto& [box, region] : boxes) {
      if (box->label != common.label) {
        count("frames with boxes of several classes, left out");
        return;
      }
      if (box->object != common.object) {
        common.object.clear();
      }
    }
    add_row(std::nullopt, common);
  }

  /// Its samples are listed whole, so that they count among the set's unreadable images.
  void add_unreadable() {
    count("frames with boxes whose image cannot be read");
    const std::span<const Box> boxes = set_.boxes_of(frame_);
    const auto chosen = std::ranges::find_if(boxes, [&](const Box& box) { return is_chosen(box); });
    if (recipe_.take != Take::outside && chosen != boxes.end()) {
      add_row(std::nullopt, *chosen);
    }
  }

  void add_row(const std::optional<Region>& region, const Box& box = {}, int64_t box_number = 0) {
    for (size_t index = 0; index < inherited_.size(); ++index) {
      inherited_[index].push_back(set_.columns[index].second[frame_]);
    }
    const Region part = region.value_or(Region{});
    const std::array numbers{part.top, part.left, part.height, part.width};
    for (size_t index = 0; index < numbers.size(); ++index) {
      region_[index].push_back(region ? std::to_string(numbers[index]) : "");
    }
    if (recipe_.take == Take::inside) {
      names_.push_back(fmt::format("{}#{}", set_.path_of(frame_), box_number + 1));
    }
    if (recipe_.take != Take::outside && box.label.empty()) {
      count("samples without a class, which are not scored");
    }
    labels_.push_back(box.label);
    objects_.push_back(box.object);
  }

  const AnnotatedFrames& set_;
  const BoxRecipe& recipe_;
  Tally oddities_;
  int64_t frame_ = 0;
  std::vector<PatchFrame> patch_frames_;
  std::vector<Table::Column> inherited_;
  std::array<Table::Column, 4> region_;
  Table::Column names_;
  Table::Column labels_;
  Table::Column objects_;
};

}  // namespace

Rows box_rows(const AnnotatedFrames& set, const BoxRecipe& recipe) {
  refuse_unknown_classes(set, recipe.classes);
  RowMaker maker(set, recipe);
  for (int64_t frame = 0; frame < std::ssize(set.frames); ++frame) {
    maker.add_frame(frame);
  }
  return std::move(maker).finish();
}

}  // namespace sidelight
