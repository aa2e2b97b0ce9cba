#include "formats/tiff_stack.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <tuple>

#include "base/error.hpp"
#include "graph/types.hpp"

namespace sidelight {
namespace {

using Pages = std::vector<TiffPage>;
using Elements = std::vector<pugi::xml_node>;

/// Whatever their namespace's prefix.
Elements children(pugi::xml_node parent, std::string_view name) {
  Elements found;
  for (const pugi::xml_node element : parent.children()) {
    const std::string_view full = element.name();
    if (full.substr(full.find(':') + 1) == name) {
      found.push_back(element);
    }
  }
  return found;
}

pugi::xml_node child(pugi::xml_node parent, std::string_view name) {
  const Elements found = children(parent, name);
  return found.empty() ? pugi::xml_node() : found.front();
}

int64_t number(pugi::xml_node element, const char* attribute, int otherwise) {
  return element.attribute(attribute).as_int(otherwise);
}

/// Images after the first may be labels, thumbnails or reduced levels, which are smaller.
pugi::xml_node ome_pixels(pugi::xml_node root, const fs::path& file) {
  const Elements images = children(root, "Image");
  if (images.empty()) {
    throw InputError("{} is an OME-TIFF file that is described in another file; export it as a single file",
                     file.string());
  }
  const auto area = [](pugi::xml_node image) {
    return number(child(image, "Pixels"), "SizeX", 0) * number(child(image, "Pixels"), "SizeY", 0);
  };
  const int64_t first_area = area(images[0]);
  if (std::any_of(images.begin() + 1, images.end(), [&](auto image) { return area(image) >= first_area; })) {
    throw InputError("{} is an OME-TIFF file of {} series; export each to a file of its own", file.string(),
                     images.size());
  }
  const pugi::xml_node pixels = child(images[0], "Pixels");
  if (number(pixels, "SizeZ", 1) != 1 || number(pixels, "SizeT", 1) != 1) {
    throw InputError(
        "{} has {} focal planes (Z) and {} time points (T); export one plane, or a projection, to each file",
        file.string(), number(pixels, "SizeZ", 1), number(pixels, "SizeT", 1));
  }
  return pixels;
}

/// With one focal plane and one time point, every DimensionOrder counts the planes by channel.
Pages ome_pages(pugi::xml_node root, pugi::xml_node pixels, const Pages& pages, const fs::path& file) {
  const int64_t planes =
      std::max<int64_t>(1, number(pixels, "SizeC", 1) / std::max<int64_t>(1, pages[0].samples));
  const auto lacks_pages = [&] {
    return InputError(
        "{} lacks some of the {} pages that its OME description lists; replace it, or export it as a single "
        "file",
        file.string(), planes);
  };
  if (planes > std::ssize(pages)) {
    throw lacks_pages();
  }
  Elements runs = children(pixels, "TiffData");
  // An absent element has the defaults: every page, in order.
  runs.resize(std::max<size_t>(1, runs.size()));
  Pages chosen(planes);
  int64_t placed = 0;
  for (const pugi::xml_node run : runs) {
    const std::string_view holder = child(run, "UUID").child_value();
    const std::string_view own = root.attribute("UUID").value();
    const int64_t page = number(run, "IFD", 0);
    const int64_t plane = number(run, "FirstC", 0);
    const int64_t count = std::min(
        planes - plane, number(run, "PlaneCount", run.attribute("IFD") ? 1 : static_cast<int>(planes)));
    placed += count;
    if ((!holder.empty() && !own.empty() && holder != own) || std::min({page, plane, count}) < 0 ||
        page + count > std::ssize(pages) || placed > planes) {
      throw lacks_pages();
    }
    std::copy_n(pages.begin() + page, count, chosen.begin() + plane);
  }
  Integers offsets;
  for (const TiffPage& page : chosen) {
    offsets.push_back(static_cast<int64_t>(page.offset));
  }
  std::ranges::sort(offsets);
  if (offsets.front() == 0 || std::ranges::adjacent_find(offsets) != offsets.end()) {
    throw lacks_pages();
  }
  return chosen;
}

std::optional<TiffStack> ome_stack(const Pages& pages, const std::string& description, const fs::path& file) {
  if (description.find("<OME") == std::string::npos && description.find(":OME ") == std::string::npos) {
    return std::nullopt;
  }
  pugi::xml_document document;
  if (const pugi::xml_parse_result parsed = document.load_string(description.c_str()); !parsed) {
    throw InputError("{} has a damaged OME description ({}); replace or remove it", file.string(),
                     parsed.description());
  }
  const pugi::xml_node root = child(document, "OME");
  const pugi::xml_node pixels = ome_pixels(root, file);
  TiffStack stack{.pages = ome_pages(root, pixels, pages, file),
                  .is_described = true,
                  .significant_bits = number(pixels, "SignificantBits", 0)};
  for (const pugi::xml_node channel : children(pixels, "Channel")) {
    stack.channel_names.emplace_back(channel.attribute("Name").value());
  }
  if (std::ranges::any_of(stack.channel_names, &std::string::empty)) {
    stack.channel_names.clear();
  }
  return stack;
}

/// The whole numbers that follow `key`, with commas or spaces between them.
Integers numbers_after(std::string_view text, std::string_view key) {
  Integers numbers;
  size_t place = text.find(key);
  place = place == std::string_view::npos ? text.size() : place + key.size();
  while ((place = text.find_first_not_of(", [", place)) != std::string_view::npos) {
    int32_t value = 0;
    const auto [end, error] = std::from_chars(&text[place], text.data() + text.size(), value);
    if (error != std::errc{}) {
      break;
    }
    numbers.push_back(value);
    place = end - text.data();
  }
  return numbers;
}

/// The lengths above 1 of the axes that run across pages. Nothing if the file does not give them.
std::optional<Integers> page_axes(const std::string& description, const TiffPage& page) {
  Integers lengths;
  if (description.starts_with("ImageJ=")) {
    for (const char* key : {"\nchannels=", "\nslices=", "\nframes="}) {
      std::ranges::copy(numbers_after(description, key), std::back_inserter(lengths));
    }
    std::erase(lengths, 1);
    if (lengths.empty()) {
      lengths = numbers_after(description, "\nimages=");
    }
  } else if (description.starts_with("{") && description.find("\"shape\":") != std::string::npos) {
    lengths = numbers_after(description, "\"shape\":");
    std::erase(lengths, 1);
    const size_t own_axes =
        std::ranges::count(std::array{page.height > 1, page.width > 1, page.samples > 1}, true);
    lengths.resize(lengths.size() - std::min(lengths.size(), own_axes));
  } else {
    return std::nullopt;
  }
  std::erase(lengths, 1);
  return lengths;
}

/// Without thumbnails and reduced levels, which need not be marked as such.
Pages full_pages(Pages pages, const fs::path& file) {
  std::erase_if(pages, [](const TiffPage& page) { return page.is_auxiliary; });
  if (pages.empty()) {
    throw InputError("{} has only thumbnails among its main pages; export it as a plain TIFF file",
                     file.string());
  }
  const TiffPage first = pages[0];
  std::erase_if(pages,
                [&](const TiffPage& page) { return page.height < first.height && page.width < first.width; });
  return pages;
}

TiffStack plain_stack(const Pages& pages, const std::string& description, const std::string& axes,
                      const fs::path& file) {
  TiffStack stack{.pages = full_pages(pages, file)};
  const TiffPage& page = stack.pages[0];
  const int64_t count = std::ssize(stack.pages);
  const std::optional<Integers> lengths = page_axes(description, page);
  stack.is_described = lengths.has_value();
  if (lengths && lengths->size() > 1) {
    throw InputError("{} is a stack of {} pages; export one focal plane and time point to each file",
                     file.string(), format_shape(*lengths));
  }
  if (lengths && lengths->size() == 1 && lengths->front() != count) {
    throw InputError("{} has {} pages, and its description lists {}; export it again, as OME-TIFF",
                     file.string(), count, lengths->front());
  }
  stack.pages_are_images = axes == "NHW" || axes == "NHWC";
  if (count == 1 || stack.pages_are_images || axes == "CHW") {
    return stack;
  }
  // Unless it is told otherwise, tifffile writes an array of [height, width, bands] as one page for each row.
  if (description.starts_with("{") && description.find("YX\"") == std::string::npos && page.width < count &&
      page.width < page.height) {
    throw InputError(
        "{} has {} pages that are only {} pixels wide, as when an array with its bands last is saved a row "
        "to a page; save it with the bands first, or set `axes = \"CHW\"` if the pages are channels",
        file.string(), count, page.width);
  }
  if (!axes.empty() || !lengths || lengths->empty() || page.samples > 1) {
    throw InputError(
        R"({} has {} pages; set `axes = "CHW"` if they are channels, or `axes = "NHW"` if they are images)",
        file.string(), count);
  }
  return stack;
}

}  // namespace

TiffStack arrange_pages(const Pages& pages, const std::string& description, const std::string& axes,
                        const fs::path& file) {
  const std::optional<TiffStack> ome = ome_stack(pages, description, file);
  TiffStack stack = ome ? *ome : plain_stack(pages, description, axes, file);
  const auto kind = [](const TiffPage& page) {
    return std::tuple(page.height, page.width, page.samples, page.bits, page.sample_format, page.photometric);
  };
  for (const TiffPage& page : stack.pages) {
    if (kind(page) != kind(stack.pages[0])) {
      throw InputError("{} has pages of different sizes or types; export each to a file of its own",
                       file.string());
    }
  }
  return stack;
}

}  // namespace sidelight
