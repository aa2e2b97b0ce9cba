#include "data/annotations/side_patches.hpp"

#include <cmath>
#include <map>
#include <memory>
#include <numeric>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "data/annotations/black_border.hpp"
#include "data/annotations/file_names.hpp"

namespace sidelight {
namespace {

/// In a larger set, frames that follow each other share one border, as those of a video do.
constexpr int64_t most_decoded_frames = 10'000;
/// The search for one patch is bounded, so that time grows with the set and no faster.
constexpr int64_t most_tried_frames = 1000;
constexpr int most_roomy_frames = 48;
constexpr int tries_in_frame = 64;
constexpr size_t most_findings_at_once = 64;
/// A patch that fits nowhere shrinks by a tenth at a time, to about half.
constexpr int most_shrinkings = 7;
/// Shares of border within this factor count as the same.
constexpr double share_tolerance = 1.4;

/// What a patch should be like.
struct PatchWish {
  int64_t height = 0;
  int64_t width = 0;
  double border_share = 0;
};

struct PlacedPatch {
  int64_t frame = 0;
  Region region;
  double border_share = 0;
};

struct FrameView {
  /// 0 if it cannot be read.
  int64_t height = 0;
  int64_t width = 0;
  std::shared_ptr<const BlackBorder> border;

  double border_share(Region region) const { return border ? border->share_of(region) : 0; }
};

std::vector<FrameView> look_at_frames(const AnnotatedFrames& set, std::span<const PatchFrame> frames,
                                      int64_t black_level) {
  std::vector<FrameView> views(frames.size());
  const int64_t run = (std::ssize(frames) + most_decoded_frames - 1) / most_decoded_frames;
  const int64_t runs = (std::ssize(frames) + run - 1) / run;
  for_each_index("Finding borders", runs, current_context().threads, [&](int64_t index) {
    for (int64_t at = index * run; at < std::min((index + 1) * run, std::ssize(frames)); ++at) {
      const std::string_view path = set.path_of(frames[at].number);
      try {
        const std::shared_ptr<const ImageFile> file = open_image_file(set.root / path);
        FrameView view{file->shape().height, file->shape().width};
        if (at > index * run && view.height == views[at - 1].height && view.width == views[at - 1].width &&
            folder_of(path) == folder_of(set.path_of(frames[at - 1].number))) {
          view.border = views[at - 1].border;
        } else if (BlackBorder border(*file, black_level); !border.is_empty()) {
          view.border = std::make_shared<BlackBorder>(std::move(border));
        }
        views[at] = std::move(view);
      } catch (const InputError&) {
        // The caller counts it.
        continue;
      }
    }
  });
  return views;
}

/// Takes an area out of rectangles that do not overlap.
void cut_out(std::vector<Region>& parts, Region area) {
  std::vector<Region> left_over;
  for (const Region& part : parts) {
    const Region hole = overlap(part, area);
    if (hole.height == 0) {
      left_over.push_back(part);
      continue;
    }
    const int64_t bottom = hole.top + hole.height;
    const int64_t right = hole.left + hole.width;
    for (const Region& rest : {Region{part.top, part.left, hole.top - part.top, part.width},
                               Region{bottom, part.left, part.top + part.height - bottom, part.width},
                               Region{hole.top, part.left, hole.height, hole.left - part.left},
                               Region{hole.top, right, hole.height, part.left + part.width - right}}) {
      if (rest.height > 0 && rest.width > 0) {
        left_over.push_back(rest);
      }
    }
  }
  parts = std::move(left_over);
}

/// Where the top left corner of a patch may lie. In a crowded frame, only within a random window.
std::vector<Region> free_corners(const PatchFrame& frame, const FrameView& view, const PatchWish& wish,
                                 Random& random) {
  Region all{0, 0, view.height - wish.height + 1, view.width - wish.width + 1};
  if (all.height < 1 || all.width < 1 || !frame.gives_patches) {
    return {};
  }
  if (frame.findings.size() > most_findings_at_once) {
    all = overlap(all, {random.below(all.height) - 2 * wish.height, random.below(all.width) - 2 * wish.width,
                        4 * wish.height, 4 * wish.width});
  }
  std::vector<Region> corners{all};
  for (const Region& finding : frame.findings) {
    const Region taken{finding.top - wish.height + 1, finding.left - wish.width + 1,
                       finding.height + wish.height - 1, finding.width + wish.width - 1};
    if (!corners.empty() && overlap(all, taken).height > 0) {
      cut_out(corners, taken);
    }
  }
  return corners;
}

/// Each corner is as likely as any other.
Region draw_patch(const std::vector<Region>& corners, const PatchWish& wish, Random& random) {
  int64_t count = 0;
  for (const Region& part : corners) {
    count += part.height * part.width;
  }
  int64_t lot = random.below(count);
  auto part = corners.begin();
  for (; lot >= part->height * part->width; ++part) {
    lot -= part->height * part->width;
  }
  return {part->top + lot / part->width, part->left + lot % part->width, wish.height, wish.width};
}

class PatchPlacer {
 public:
  PatchPlacer(const AnnotatedFrames& set, std::span<const PatchFrame> frames, int64_t black_level)
      : set_(set), frames_(frames), views_(look_at_frames(set, frames, black_level)) {
    for (int64_t frame = 0; frame < std::ssize(frames); ++frame) {
      folders_[folder_of(path_of(frame))].push_back(frame);
      for (const Region& crop : frames[frame].crops) {
        models_.push_back(wish_like(frame, crop));
      }
    }
    // Black that surrounds most findings is their background, as in fluorescence images.
    if (2 * std::ranges::count_if(models_, [](const PatchWish& wish) { return wish.border_share > 0.1; }) >
        std::ssize(models_)) {
      std::ranges::for_each(views_, [](FrameView& view) { view.border = nullptr; });
      std::ranges::for_each(models_, [](PatchWish& wish) { wish.border_share = 0; });
    }
  }

  std::string_view path_of(int64_t frame) const { return set_.path_of(frames_[frame].number); }
  bool is_readable(int64_t frame) const { return views_[frame].width > 0; }

  struct Outcome {
    std::vector<PlacedPatch> patches;
    int shrunk = 0;
    int lost = 0;
  };

  /// The patches that a frame asks for. They do not depend on the order in which frames are taken.
  Outcome place_for(int64_t frame) const {
    Random random(0, "side patches", 0, stable_hash(path_of(frame)));
    std::vector<PatchWish> wishes;
    for (const Region& crop : frames_[frame].crops) {
      wishes.push_back(wish_like(frame, crop));
    }
    if (frames_[frame].findings.empty() && frames_[frame].gives_patches && is_readable(frame)) {
      wishes.push_back(models_[random.below(std::ssize(models_))]);
    }
    Outcome outcome;
    for (PatchWish wish : wishes) {
      std::optional<PlacedPatch> patch = search(frame, wish, random);
      int shrinkings = 0;
      for (; !patch && shrinkings < most_shrinkings; ++shrinkings) {
        wish.height -= wish.height / 10;
        wish.width -= wish.width / 10;
        patch = search(frame, wish, random);
      }
      if (patch) {
        outcome.patches.push_back(*patch);
        outcome.shrunk += shrinkings > 0 ? 1 : 0;
      } else {
        ++outcome.lost;
      }
    }
    return outcome;
  }

 private:
  PatchWish wish_like(int64_t frame, Region crop) const {
    return {crop.height, crop.width, views_[frame].border_share(crop)};
  }

  /// In its own frame, or else in its folder, or else anywhere. Failing that, it may have less border.
  std::optional<PlacedPatch> search(int64_t own, const PatchWish& wish, Random& random) const {
    std::optional<PlacedPatch> best;
    int roomy = 0;
    const auto succeeds_in = [&](int64_t frame) {
      const std::vector<Region> corners = free_corners(frames_[frame], views_[frame], wish, random);
      roomy += corners.empty() ? 0 : 1;
      for (int attempt = 0; !corners.empty() && attempt < tries_in_frame; ++attempt) {
        const Region region = draw_patch(corners, wish, random);
        const double share = views_[frame].border_share(region);
        if (share <= wish.border_share * share_tolerance && (!best || share > best->border_share)) {
          best = {frame, region, share};
          if (share * share_tolerance >= wish.border_share) {
            return true;
          }
        }
      }
      return false;
    };
    const auto succeeds_among = [&](int64_t count, const auto& frame_at) {
      // Steps of a prime visit each frame once, and far from the last.
      constexpr int64_t step = 2'147'483'647;
      const int64_t start = random.below(count);
      roomy = 0;
      for (int64_t index = 0; index < std::min(count, most_tried_frames) && roomy < most_roomy_frames;
           ++index) {
        if (succeeds_in(frame_at((start + index * step) % count))) {
          return true;
        }
      }
      return false;
    };
    const std::vector<int64_t>& near = folders_.at(folder_of(path_of(own)));
    if (!succeeds_in(own) && !succeeds_among(std::ssize(near), [&](int64_t index) { return near[index]; }) &&
        folders_.size() > 1) {
      succeeds_among(std::ssize(frames_), std::identity());
    }
    return best;
  }

  const AnnotatedFrames& set_;
  std::span<const PatchFrame> frames_;
  std::vector<FrameView> views_;
  std::vector<PatchWish> models_;
  std::map<std::string_view, std::vector<int64_t>> folders_;
};

}  // namespace

std::vector<std::vector<Region>> place_side_patches(const AnnotatedFrames& set,
                                                    std::span<const PatchFrame> frames, int64_t black_level,
                                                    Tally& oddities) {
  const PatchPlacer placer(set, frames, black_level);
  std::vector<PatchPlacer::Outcome> outcomes(frames.size());
  for_each_index("Placing side patches", std::ssize(frames), current_context().threads,
                 [&](int64_t frame) { outcomes[frame] = placer.place_for(frame); });
  std::vector<std::vector<Region>> patches(frames.size());
  for (int64_t frame = 0; frame < std::ssize(frames); ++frame) {
    const auto count = [&](std::string_view kind, int number) {
      if (number > 0) {
        oddities.add(kind, placer.path_of(frame), number);
      }
    };
    count("frames that cannot be read, and so give no side patch", placer.is_readable(frame) ? 0 : 1);
    count("side patches that are smaller than their crop, since no frame has room", outcomes[frame].shrunk);
    count("side patches that no frame has room for, left out", outcomes[frame].lost);
    for (const PlacedPatch& patch : outcomes[frame].patches) {
      patches[patch.frame].push_back(patch.region);
    }
  }
  for (std::vector<Region>& own : patches) {
    std::ranges::sort(own, {},
                      [](Region one) { return std::tuple(one.top, one.left, one.height, one.width); });
    own.erase(std::ranges::unique(own).begin(), own.end());
  }
  return patches;
}

}  // namespace sidelight
