// The scripts beside this file write samples, and say what other libraries read from them.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "base/random.hpp"
#include "formats/array_file.hpp"
#include "formats/codec_table.hpp"
#include "formats/codecs.hpp"
#include "formats/mask.hpp"
#include "formats/window.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

using Json = nlohmann::json;

Json make_cases(const ScratchFolder& folder, const std::string& script, const std::string& argument) {
  const char* python = std::getenv("SIDELIGHT_PYTHON");
  if (python == nullptr) {
    SKIP("needs a Python peer: set SIDELIGHT_PYTHON to a python with Pillow, tifffile, imagecodecs and h5py");
  }
  const Outcome outcome =
      Process(python, {"-B", SIDELIGHT_SOURCE "/tests/data/formats/" + script, folder.path(), argument})
          .wait();
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
  Json cases = read_json(folder / "cases.json");
  REQUIRE(cases.size() > 10);
  return cases;
}

std::shared_ptr<const ImageFile> open_case(const Json& sample) {
  const std::string path = sample.at("file");
  const auto file = open_image_file(path, sample.value("array", ""), sample.value("axes", ""));
  return sample.contains("window") ? through_window(file, {sample["window"][0], sample["window"][1]}, path)
                                   : file;
}

std::vector<uint8_t> expected_region(const std::string& images, ImageShape shape, int64_t item,
                                     Region region) {
  const size_t pixel_bytes = shape.channels * size_of(shape.samples);
  std::vector<uint8_t> pixels(region.height * region.width * pixel_bytes);
  for (int64_t place = 0; place < region.height * region.width; ++place) {
    const int64_t y = region.top + place / region.width;
    const int64_t x = region.left + place % region.width;
    if (y >= 0 && y < shape.height && x >= 0 && x < shape.width) {
      std::memcpy(&pixels[place * pixel_bytes],
                  &images[((item * shape.height + y) * shape.width + x) * pixel_bytes], pixel_bytes);
    }
  }
  return pixels;
}

bool agree(const std::vector<uint8_t>& found, const std::vector<uint8_t>& expected, int tolerance) {
  return found == expected ||
         std::ranges::equal(found, expected, [&](int a, int b) { return std::abs(a - b) <= tolerance; });
}

/// From several threads, with regions that are inside, across an edge and outside.
int wrong_regions(const ImageFile& file, const std::string& images, int tolerance) {
  std::atomic<int> wrong = 0;
  const ImageShape shape = file.shape();
  const auto read_some = [&](int thread) {
    Random random(1, "regions", thread);
    for (int trial = 0; trial < 8; ++trial) {
      const int64_t item = random.below(file.count());
      const Region region{random.below(shape.height + 8) - 6, random.below(shape.width + 8) - 6,
                          1 + random.below(40), 1 + random.below(40)};
      try {
        const Bitmap found = file.read({.item = item, .region = region});
        const bool has_shape =
            found.shape == ImageShape{region.height, region.width, shape.channels, shape.samples};
        wrong +=
            has_shape && agree(found.pixels, expected_region(images, shape, item, region), tolerance) ? 0 : 1;
      } catch (const InputError&) {
        ++wrong;
      }
    }
  };
  {
    const std::jthread first(read_some, 1);
    const std::jthread second(read_some, 2);
    read_some(3);
  }
  return wrong;
}

void check_images(const Json& sample) {
  const auto file = open_case(sample);
  const ImageShape shape = file->shape();
  const Shape found{file->count(), shape.height, shape.width, shape.channels};
  const std::string images = read_file(sample.at("expected").get<std::string>());
  CHECK(found == sample.at("shape").get<Shape>());
  CHECK(name_of(shape.samples) == sample.at("samples").get<std::string>());
  CHECK(file->channel_names() == sample.value("names", Words{}));
  if (images.size() != file->count() * shape.bytes()) {
    FAIL_CHECK("the sizes differ");
    return;
  }
  const int tolerance = sample.value("tolerance", 0);
  int wrong_images = 0;
  for (int64_t item = 0; item < file->count(); ++item) {
    const std::string_view image = std::string_view(images).substr(item * shape.bytes(), shape.bytes());
    const Bitmap whole = file->read({.item = item});
    wrong_images +=
        whole.shape == shape && agree(whole.pixels, {image.begin(), image.end()}, tolerance) ? 0 : 1;
  }
  CHECK(wrong_images == 0);
  CHECK(wrong_regions(*file, images, tolerance) == 0);
}

void check_case(const Json& sample) {
  const fs::path file = sample.at("file").get<std::string>();
  if (sample.contains("micrometres")) {
    const PixelSize pixel = open_case(sample)->slide_facts().pixel;
    CHECK(std::abs(pixel.height - sample.at("micrometres").get<double>()) < 1e-6);
    CHECK(std::abs(pixel.width - pixel.height) < 1e-6);
  }
  if (sample.contains("numbers")) {
    const NumberArray array = read_number_array(file, sample.value("array", ""));
    CHECK(array.shape == sample.at("shape").get<Shape>());
    CHECK(array.values == sample.at("numbers").get<Numbers>());
    CHECK(codec_of(InputFile(file)).open_arrays(InputFile(file))->names() ==
          sample.at("arrays").get<Words>());
  } else if (sample.contains("mask")) {
    CHECK(read_mask(file, sample.at("above").get<int64_t>()).pixels ==
          sample.at("mask").get<std::vector<uint8_t>>());
  } else if (sample.contains("patch")) {
    const Integers box = sample.at("region");
    const Integers least = sample.value("least", Integers{0, 0});
    const ImageQuery query{sample.value("item", 0), Region{box[0], box[1], box[2], box[3]}, least[0],
                           least[1]};
    CHECK(open_case(sample)->read(query).pixels == sample.at("patch").get<std::vector<uint8_t>>());
  } else {
    check_images(sample);
  }
}

void check_cases(const std::string& kind, const std::string& script = "readable_files.py") {
  const ScratchFolder folder;
  for (const Json& sample : make_cases(folder, script, kind)) {
    INFO(sample.at("file").get<std::string>() << " " << sample.value("array", ""));
    CHECK_NOTHROW(check_case(sample));
  }
}

TEST_CASE("PNG and JPEG files give Pillow's pixels") {
  check_cases("pictures");
}

TEST_CASE("TIFF files give the pixels of tifffile and Pillow") {
  check_cases("tiff");
}

TEST_CASE("array files give the values of NumPy and h5py") {
  check_cases("arrays");
}

TEST_CASE("BMP, WebP, GIF and JPEG 2000 files give Pillow's pixels") {
  check_cases("pictures", "readable_formats.py");
}

TEST_CASE("DICOM files give pydicom's values, rescaled, inverted or in a window") {
  check_cases("dicom", "readable_formats.py");
}

TEST_CASE("NIfTI volumes give nibabel's slices, turned by their affines") {
  check_cases("nifti", "readable_formats.py");
}

/// Nothing if the file is refused by name.
std::optional<std::vector<uint8_t>> last_image_of(const Json& sample) {
  try {
    const auto file = open_case(sample);
    return file->read({.item = file->count() - 1}).pixels;
  } catch (const InputError& error) {
    CHECK_THAT(error.what(), says(sample.at("file")));
    return std::nullopt;
  }
}

TEST_CASE("a picture or scan that is cut anywhere is refused or whole, and an altered one does no harm") {
  for (const char* kind : {"pictures", "dicom", "nifti"}) {
    const ScratchFolder folder;
    Random random(1, kind);
    for (Json sample : make_cases(folder, "readable_formats.py", kind)) {
      INFO(sample.at("file").get<std::string>());
      const auto whole = last_image_of(sample);
      const std::string content = read_file(sample.at("file").get<std::string>());
      sample["file"] = folder / "changed";
      for (int trial = 0; trial < 6; ++trial) {
        const auto length = static_cast<size_t>(random.below(std::ssize(content)));
        folder.write("changed", content.substr(0, length));
        CAPTURE(length);
        CHECK(last_image_of(sample).value_or(whole.value()) == whole);
        std::string altered = content;
        altered[random.below(std::min<int64_t>(std::ssize(content), 800))] =
            static_cast<char>(random.below(256));
        folder.write("changed", altered);
        last_image_of(sample);
      }
    }
  }
}

TEST_CASE("the real samples give the pixels that other libraries read") {
  check_cases(real_data_or_skip("eurosat_ms").parent_path());
}

/// Reads the file with 1 GiB of address space, and prints why it was refused.
[[noreturn]] void read_as_child(const Json& sample, const fs::path& output) {
  const int descriptor = open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  dup2(descriptor, STDOUT_FILENO);
  dup2(descriptor, STDERR_FILENO);
  // AddressSanitizer reserves terabytes of addresses.
  const bool is_sanitized = dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
  const rlimit cap{1 << 30, 1 << 30};
  if (!is_sanitized && setrlimit(RLIMIT_AS, &cap) != 0) {
    _exit(1);
  }
  try {
    open_case(sample)->read({});
  } catch (const InputError& error) {
    dprintf(STDOUT_FILENO, "refused: %s", error.what());
    std::fflush(nullptr);
    _exit(2);
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

double seconds(timeval time) {
  return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
}

void check_refusals(const std::string& kind, const std::string& script = "refused_files.py") {
  const ScratchFolder folder;
  for (const Json& sample : make_cases(folder, script, kind)) {
    const std::string file = sample.at("file");
    INFO(file);
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      read_as_child(sample, folder / "output");
    }
    int status = 0;
    rusage usage{};
    REQUIRE(wait4(child, &status, 0, &usage) == child);
    CHECK((WIFEXITED(status) && WEXITSTATUS(status) == 2));
    // Unlike the clock, processor time does not depend on what else the machine is doing.
    CHECK(seconds(usage.ru_utime) + seconds(usage.ru_stime) < 1);
    // Anything that a library printed would come first.
    CHECK_THAT(read_file(folder / "output"),
               Catch::Matchers::StartsWith("refused: " + file) && says(sample.at("reason")));
  }
}

TEST_CASE("slides give OpenSlide's pixels, from the best level, and their resolution") {
  check_cases("readable", "slide_files.py");
}

TEST_CASE("truncated and oversized slides are refused") {
  check_refusals("refused", "slide_files.py");
}

TEST_CASE("absurd sizes and compression bombs are refused within a second and 1 GiB") {
  check_refusals("bombs");
}

TEST_CASE(
    "cut, oversized and unsupported BMP, WebP, GIF, JPEG 2000, DICOM and NIfTI files are refused quickly") {
  check_refusals("all", "refused_formats.py");
}

TEST_CASE("damaged, unsupported and ambiguous files are refused with the reason, and nothing is printed") {
  check_refusals("faults");
}

}  // namespace
}  // namespace sidelight::testing
