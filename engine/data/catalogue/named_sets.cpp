#include "data/catalogue/named_sets.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"
#include "data/catalogue/cifar.hpp"
#include "data/catalogue/contamination.hpp"
#include "data/catalogue/digit_band.hpp"
#include "data/catalogue/digit_overlay.hpp"
#include "data/catalogue/mnist.hpp"

namespace sidelight {
namespace {

struct StoredSet {
  std::string_view name;
  std::string_view folder;
  ImageShape shape;
  std::shared_ptr<const ImageSet> (*open)(const fs::path& folder, const std::string& split);
};

constexpr std::array stored_sets{
    StoredSet{"cifar10", "cifar-10-batches-bin", cifar_shape, open_cifar10},
    StoredSet{"cifar100", "cifar-100-binary", cifar_shape, open_cifar100},
    StoredSet{"mnist", "mnist", mnist_shape, open_mnist},
};

constexpr std::string_view correlated_digits = "c_cifar10";
constexpr std::string_view uncorrelated_digits = "u_cifar10";
constexpr std::string_view banded_digits = "banded_digits";
constexpr std::string_view banded_pictures = "banded_pictures";
/// Each is made from CIFAR-10 and MNIST.
constexpr std::array composed_sets{correlated_digits, uncorrelated_digits, mnist_cifar_name, banded_digits,
                                   banded_pictures};

bool is_banded(const std::string& name) {
  return name == banded_digits || name == banded_pictures;
}

const StoredSet& stored_set(const std::string& name) {
  const auto* found = std::ranges::find(stored_sets, name, &StoredSet::name);
  if (found == stored_sets.end()) {
    throw InputError("there is no data set named '{}'; {}", name, suggest_name(name, named_set_names()));
  }
  return *found;
}

std::optional<fs::path> root_if_set() {
  const char* root = std::getenv("SIDELIGHT_DATA");
  return root == nullptr || *root == '\0' ? std::nullopt : std::optional<fs::path>(root);
}

/// Opens one stored set on behalf of the set that the user asked for.
std::shared_ptr<const ImageSet> open_part(const std::string& part, const DataSource& source) {
  const std::optional<fs::path> root = root_if_set();
  if (!root) {
    throw MissingData(
        "the data set '{0}' is read from the folder that SIDELIGHT_DATA names, and it is not set; "
        "set SIDELIGHT_DATA to a folder for data sets, then run `sidelight data get {0}`",
        source.dataset);
  }
  const StoredSet& set = stored_set(part);
  const fs::path folder = *root / set.folder;
  std::error_code error;
  if (fs::status(folder, error).type() == fs::file_type::not_found || fs::is_empty(folder, error)) {
    throw MissingData(
        "the data set '{0}' needs {1}, which is absent or empty; run `sidelight data get {0}`, or set "
        "SIDELIGHT_DATA to the folder that holds {2}",
        source.dataset, folder.string(), set.folder);
  }
  try {
    return set.open(folder, source.split);
  } catch (const InputError& problem) {
    throw InputError("{}; restore the file, or remove {} and run `sidelight data get {}`", problem.what(),
                     folder.string(), part);
  }
}

std::shared_ptr<const ImageSet> open_overlaid(const DataSource& source) {
  std::shared_ptr<const ImageSet> backgrounds = open_part("cifar10", source);
  return overlay_digits(std::move(backgrounds), open_part("mnist", source),
                        {.title = source.dataset + "/" + source.split,
                         .correlated = source.dataset == correlated_digits,
                         .centred = source.centre_digits});
}

std::shared_ptr<const ImageSet> open_mnist_cifar(const DataSource& source) {
  std::shared_ptr<const ImageSet> pictures = open_part("cifar10", source);
  return stack_digits_on_pictures(open_part("mnist", source), std::move(pictures),
                                  source.dataset + "/" + source.split, source.mnist_cifar);
}

std::shared_ptr<const ImageSet> open_contaminated(const DataSource& source) {
  // First, so that the advice for absent data is to fetch MNIST as well.
  std::shared_ptr<const ImageSet> overlaid = open_overlaid({.dataset = std::string(correlated_digits),
                                                            .split = source.split,
                                                            .centre_digits = source.centre_digits});
  const int64_t count = source.limit > 0 ? std::min(source.limit, overlaid->size()) : overlaid->size();
  return contaminate(open_part(source.dataset, source), std::move(overlaid), count, source.contamination);
}

}  // namespace

std::vector<std::string> named_set_names() {
  std::vector<std::string> names;
  names.reserve(stored_sets.size() + composed_sets.size());
  for (const StoredSet& set : stored_sets) {
    names.emplace_back(set.name);
  }
  names.insert(names.end(), composed_sets.begin(), composed_sets.end());
  return names;
}

ImageShape named_set_shape(const std::string& name) {
  if (name == mnist_cifar_name) {
    return mnist_cifar_shape;
  }
  if (is_banded(name)) {
    return digit_band_shape;
  }
  return named_set_has_digits(name) ? cifar_shape : stored_set(name).shape;
}

bool named_set_has_digits(const std::string& name) {
  return named_set_parts(name).size() > 1 && name != mnist_cifar_name && !is_banded(name);
}

bool named_set_takes_contamination(const std::string& name) {
  return name == "cifar10";
}

std::vector<std::string> named_set_parts(const std::string& name) {
  if (std::ranges::count(composed_sets, name) > 0) {
    return {"cifar10", "mnist"};
  }
  return {std::string(stored_set(name).name)};
}

std::string named_set_folder(const std::string& name) {
  return std::string(stored_set(name).folder);
}

std::optional<std::string> named_set_in(const fs::path& folder) {
  const auto has = [&](const char* file) {
    std::error_code absent;
    return fs::exists(folder / file, absent);
  };
  if (has("data_batch_1.bin") || has("test_batch.bin")) {
    return "cifar10";
  }
  if (has("train.bin") && has("test.bin")) {
    return "cifar100";
  }
  if (has("train-images-idx3-ubyte") || has("train-images-idx3-ubyte.gz")) {
    return "mnist";
  }
  return std::nullopt;
}

fs::path data_root() {
  if (std::optional<fs::path> root = root_if_set()) {
    return *root;
  }
  throw MissingData("SIDELIGHT_DATA is not set; set it to the folder in which to keep named data sets");
}

std::shared_ptr<const ImageSet> open_named_set(const DataSource& source) {
  const bool has_digits = named_set_has_digits(source.dataset);
  if (source.split != "train" && source.split != "test") {
    throw InputError("the data set '{}' has no split '{}'; {}", source.dataset, source.split,
                     suggest_name(source.split, {"train", "test"}));
  }
  if (has_digits) {
    return open_overlaid(source);
  }
  if (source.dataset == mnist_cifar_name) {
    return open_mnist_cifar(source);
  }
  if (is_banded(source.dataset)) {
    std::shared_ptr<const ImageSet> pictures = open_part("cifar10", source);
    return add_digit_band(std::move(pictures), open_part("mnist", source),
                          source.dataset + "/" + source.split, source.dataset == banded_digits);
  }
  if (named_set_takes_contamination(source.dataset) && source.contamination > 0) {
    return open_contaminated(source);
  }
  return open_part(source.dataset, source);
}

void check_named_set_files(const std::string& name, const fs::path& folder) {
  for (const char* split : {"train", "test"}) {
    stored_set(name).open(folder, split);
  }
}

}  // namespace sidelight
