#include "experiment/components.hpp"

#include <catch2/catch_test_macros.hpp>

#include "experiment/migration.hpp"
#include "formats/png.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

using Names = std::vector<std::string>;
using Values = std::vector<int>;

const std::string side_sets =
    "data.side.path = 'side'\ndata.side_masks.path = 'side_masks'\ndata.side_stains.path = 'side_stains'\n";

Settings with_suggestions(Manifest manifest, const sl::Attributes& suggestions) {
  Settings settings(std::move(manifest));
  for (const auto& [key, value] : suggestions) {
    settings.suggest(key, value);
  }
  return settings;
}

struct Reading {
  Settings settings;
  DataSets data{settings};
  Components components{settings, data};

  explicit Reading(Manifest manifest, const sl::Attributes& suggestions = {})
      : settings(with_suggestions(std::move(manifest), suggestions)) {
    settings.refuse_unknown_keys();
  }

  Names names() const {
    Names result;
    for (const Component& component : components.list()) {
      result.push_back(component.name);
    }
    return result;
  }

  std::shared_ptr<const ImageSet> open(size_t position, const std::string& role = "main") const {
    const Component& component = components.list().at(position);
    std::shared_ptr<const ImageSet> set = components.open(component, role, data.open(role));
    REQUIRE(set->shape() == component.shape);
    REQUIRE(set->size() == data.open(role)->size());
    return set;
  }

  Values pixels(size_t position, int64_t index, const std::string& role = "main") const {
    const auto set = open(position, role);
    std::vector<uint8_t> bytes(set->shape().bytes());
    set->read(index, bytes);
    return {bytes.begin(), bytes.end()};
  }
};

/// Images of 2x2 pixels: RGB in `main` and `side`, each with grey stains and masks of zeros and ones.
struct Project : ScratchFolder {
  Project() {
    write_image("main/a.png", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
    write_image("main/b.png", Values(12, 50));
    write_image("masks/a.png", {1, 0, 0, 1});
    write_image("masks/b.png", {0, 1, 0, 0});
    write_image("stains/a.png", {21, 22, 23, 24});
    write_image("stains/b.png", {31, 32, 33, 34});
    write_image("side/c.png", Values(12, 90));
    write_image("side_masks/c.png", {0, 0, 1, 1});
    write_image("side_stains/c.png", {41, 42, 43, 44});
    write("sets.toml",
          "data.main = {path = 'main', size = 2}\ndata.masks.path = 'masks'\ndata.stains.path = 'stains'");
  }

  void write_image(const fs::path& inside, const Values& values) const {
    write_png(write(inside, ""), {2, 2, std::ssize(values) / 4},
              std::vector<uint8_t>(values.begin(), values.end()));
  }

  /// The first of `lines` is line 2.
  Manifest manifest(const std::string& lines, const Names& overrides = {}) const {
    return load_manifest(write("m.toml", "extends = 'sets.toml'\n" + lines), overrides);
  }

  std::string refusal(const std::string& lines) const {
    return error_of([&] { Reading(manifest(lines)).open(0); });
  }
};

TEST_CASE("a component with no keys, and the default one, is the whole image") {
  const Project project;
  const Reading unset(project.manifest(""));
  CHECK(unset.names() == Names{"whole"});
  CHECK(unset.open(0) == unset.data.open("main"));
  CHECK(unset.components.used_sets().empty());

  const Reading empty(project.manifest("[components.all]"));
  CHECK(empty.names() == Names{"all"});
  CHECK(empty.open(0) == empty.data.open("main"));
}

TEST_CASE("components are cut by region and channel, and listed by name") {
  const Project project;
  const Reading reading(project.manifest(R"(
    components.right.region = [0, 1, 2, 1]
    components.bottom = {region = [1, 0, 1, 2], channels = [2, 0]}
    components.colour = {channels = [2, 0], each_channel = true}
    components.swapped.channels = [2, 1, 0])"));
  REQUIRE(reading.names() == Names{"bottom", "colour_0", "colour_2", "right", "swapped"});
  CHECK(reading.components.list()[0].shape == ImageShape{1, 2, 2});
  CHECK(reading.pixels(0, 0) == Values{9, 7, 12, 10});
  CHECK(reading.pixels(1, 0) == Values{1, 4, 7, 10});
  CHECK(reading.pixels(2, 0) == Values{3, 6, 9, 12});
  CHECK(reading.pixels(3, 0) == Values{4, 5, 6, 10, 11, 12});
  CHECK(reading.pixels(4, 0) == Values{3, 2, 1, 6, 5, 4, 9, 8, 7, 12, 11, 10});
}

TEST_CASE("masks and paired images combine with each other and with a region") {
  const Project project;
  project.write_image("masks/b.png", {1, 2, 0, 0});
  const Reading reading(project.manifest(R"(
    data.stains.channels = 1
    components.a.mask = 'masks'
    components.b = {mask = 'masks', invert = true}
    components.c = {images = 'stains', mask = 'masks', mask_above = 1, region = [0, 0, 1, 2]})"));
  CHECK(reading.components.used_sets() == std::set<std::string>{"masks", "stains"});
  CHECK(reading.pixels(0, 0) == Values{1, 2, 3, 0, 0, 0, 0, 0, 0, 10, 11, 12});
  CHECK(reading.pixels(1, 0) == Values{0, 0, 0, 4, 5, 6, 7, 8, 9, 0, 0, 0});
  CHECK(reading.pixels(2, 1) == Values{0, 32});
}

TEST_CASE("masks and paired images are decoded once, when a component is opened") {
  const Project project;
  const Reading reading(
      project.manifest("components.s = {images = 'stains', mask = 'masks', each_channel = true}"));
  reading.open(0);
  fs::remove_all(project / "masks");
  fs::remove_all(project / "stains");
  CHECK(reading.pixels(2, 0) == Values{21, 0, 0, 24});
}

TEST_CASE("side rows take their own masks and paired images") {
  const Project project;
  const std::string component =
      side_sets + "data.stains.channels = 1\n[components.s]\nimages = 'stains'\nmask = 'masks'\n";
  const std::string complete = component + "side_images = 'side_stains'\nside_mask = 'side_masks'";
  const Reading reading(project.manifest(complete));
  CHECK(reading.pixels(0, 0, "side") == Values{0, 0, 43, 44});
  CHECK(reading.pixels(0, 0, "main") == Values{21, 0, 0, 24});
  CHECK(reading.components.used_sets().size() == 4);

  CHECK(Reading(project.manifest(complete, {"data.side.ratio=0"})).components.used_sets().size() == 2);
  CHECK_THAT(project.refusal(component), says("components.s.side_images is required"));
  CHECK_THAT(project.refusal(component + "side_images = 'side_stains'"), says("side_mask is required"));
  CHECK_THAT(project.refusal("data.side_stains.channels = 3\n" + complete),
             says("data.side_stains.channels to equal data.stains.channels"));
}

TEST_CASE("the method's components serve only if the manifest has none") {
  const Project project;
  const sl::Attributes halves{{"components.top.region", sl::Integers{0, 0, 1, 2}},
                              {"components.bottom.region", sl::Integers{1, 0, 1, 2}}};
  const Reading suggested(project.manifest(""), halves);
  CHECK(suggested.names() == Names{"bottom", "top"});
  CHECK(suggested.pixels(1, 0) == Values{1, 2, 3, 4, 5, 6});

  const Reading own(project.manifest("[components.top]"), halves);
  CHECK(own.names() == Names{"top"});
  CHECK(own.components.list()[0].shape == ImageShape{2, 2, 3});
}

TEST_CASE("a written-out manifest reads back to the same components") {
  const Project project;
  const sl::Attributes suggestion{{"components.colour.each_channel", true}};
  const std::string everything = side_sets + R"(
    data.stains.channels = 1
    components.all = {}
    components.s = {images = 'stains', side_images = 'side_stains', region = [0, 1, 2, 1]}
    components.m = {mask = 'masks', side_mask = 'side_masks', invert = true, channels = [1], each_channel = true})";
  for (const std::string& lines : {std::string(), everything}) {
    const Reading first(project.manifest(lines), suggestion);
    const std::string written = format_manifest(first.settings.resolved());
    const Reading second(parse_manifest(written, "written"));
    REQUIRE(second.names() == first.names());
    CHECK(format_manifest(second.settings.resolved()) == written);
    for (size_t position = 0; position < first.names().size(); ++position) {
      CHECK(second.pixels(position, 0) == first.pixels(position, 0));
    }
  }
}

TEST_CASE("an empty name in a later layer removes a mask with its keys") {
  const Project project;
  const Reading reading(
      project.manifest("components.m = {mask = 'masks', invert = true}", {"components.m.mask=''"}));
  CHECK(reading.open(0) == reading.data.open("main"));
}

TEST_CASE("components are known without the data") {
  const Reading reading(parse_manifest(R"(
    data.main.path = 'absent'
    data.masks.path = 'absent masks'
    components.m = {mask = 'masks', region = [0, 0, 250, 10]})",
                                       "m.toml"));
  CHECK(reading.components.list()[0].shape == ImageShape{250, 10, 3});

  const Project project;
  fs::remove_all(project / "masks");
  const Reading without_masks(project.manifest("components.m.mask = 'masks'"));
  CHECK_THAT(error_of<MissingData>([&] { without_masks.open(0); }), says("m.toml:2: components.m.mask"));
}

TEST_CASE("a wrong component is refused with its line and what to change") {
  const Project project;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"components.c.region = [1, 0, 2, 2]", "inside data.main.size, which is [2, 2]"},
      {"components.c.region = [0, 2, 1, 1]", "inside data.main.size"},
      {"components.c.region = [0, 0, 0, 2]", "at least one pixel"},
      {"components.c.region = [0, 0, 2]", "4 entries"},
      {"components.c.region = [-1, 0, 2, 2]", "at least 0"},
      {"components.c.channels = [3]", "at most 2"},
      {"components.c.channels = []", "at least one"},
      {"components.c.channels = [1, 1]", "each channel once"},
      {"components.c = {images = 'stains', channels = [1]}\ndata.stains.channels = 1", "at most 0"},
      {"data.stains.channels = 2\ncomponents.c.images = 'stains'", "1 (grey) or 3 (RGB)"},
      {"data.stains.channels = 1", "not a known key"},
      {"components.c.mask = 'mask'", "did you mean 'masks'"},
      {"components.c.masks = 'masks'", "did you mean 'mask'"},
      {"components.c.invert = true", "no effect without `mask`"},
      {"components.c.side_images = 'stains'", "no effect without `images`"},
      {"components.c_1 = {}\ncomponents.c.each_channel = true", "components.c.each_channel"},
      {"components.c.images = 'named'\ndata.named.dataset = 'mnist'", "both a `path` or both a `dataset`"},
  };
  for (const auto& [lines, advice] : cases) {
    CHECK_THAT(project.refusal(lines), says("m.toml:2:") && says(advice));
  }
  CHECK_THAT(error_of([] {
               Reading(
                   parse_manifest("data.main.dataset = 'cifar10'\ncomponents.c.images = 'other'\n"
                                  "data.other = {dataset = 'c_cifar10', split = 'test'}",
                                  "m.toml"));
             }),
             says("data.other.split = \"train\""));
}

TEST_CASE("a mask of another aspect ratio is refused by name, unless a key or the first release allows it") {
  const Project project;
  const auto check = [&](const std::string& keys) {
    const Reading reading(migrated(project.manifest("components.c.mask = 'masks'\n" + keys)));
    reading.components.check_pairing();
  };
  write_png(project.write("masks/b.png", ""), {8, 8, 1}, std::vector<uint8_t>(64, 1));
  CHECK_NOTHROW(check(""));
  write_png(project.write("main/b.png", ""), {8, 16, 1}, std::vector<uint8_t>(128, 1));
  CHECK_THAT(error_of([&] { check(""); }), says("masks/b.png is 8 wide and 8 high") && says("stretch_masks"));
  CHECK_NOTHROW(check("components.c.stretch_masks = true"));
  const Manifest old = migrated(project.manifest("format = 1\ncomponents.c.mask = 'masks'"));
  CHECK(old.defaults.at("components.c.stretch_masks").as<bool>());
  CHECK(!old.defaults.at("components.c.mask_alpha").as<bool>());
}

TEST_CASE("an absent or damaged mask is refused when the component is opened") {
  const Project project;
  project.write("masks/b.png", "not an image");
  CHECK_THAT(project.refusal("components.c.mask = 'masks'"), says("m.toml:2:") && says("masks/b.png"));
  fs::remove(project / "masks/b.png");
  CHECK_THAT(project.refusal("components.c.mask = 'masks'"), says("m.toml:2:") && says("b.png in"));
}

}  // namespace
}  // namespace sidelight::testing
