#include "experiment/source_settings.hpp"

#include <sidelight/limits.hpp>

#include "data/named_sets.hpp"
#include "data/tables/path_rows.hpp"

namespace sidelight {
namespace {

/// Forgets the named keys of the table that were given in an earlier layer than its key `cause`.
void discard_older(Settings& settings, const std::string& table, const std::string& cause,
                   std::initializer_list<const char*> names) {
  const ManifestEntry* newer = settings.find(key_in(table, cause));
  for (const char* name : names) {
    const ManifestEntry* entry = settings.find(key_in(table, name));
    if (newer != nullptr && entry != nullptr && entry->layer < newer->layer) {
      settings.discard(key_in(table, name));
    }
  }
}

/// A set has a path or a dataset. Whichever is given later, by `extends` or --set, replaces the other.
void discard_replaced_source(Settings& settings, const std::string& table) {
  const ManifestEntry* path = settings.find(table + ".path");
  const ManifestEntry* dataset = settings.find(table + ".dataset");
  if (path == nullptr || dataset == nullptr) {
    return;
  }
  if (path->layer == dataset->layer) {
    settings.refuse(table + ".path", "cannot stand beside `dataset`; keep one of the two");
  }
  if (path->layer < dataset->layer) {
    settings.discard(table + ".path");
  } else {
    discard_older(settings, table, "path",
                  {"dataset", "split", "limit", "placement", "contamination", "randomise", "pictures"});
  }
}

MnistCifarVariant read_mnist_cifar(Settings& settings, const std::string& table) {
  using enum MnistCifarVariant::Randomised;
  const std::map<std::string, MnistCifarVariant::Randomised> halves{
      {"none", none}, {"mnist", mnist}, {"cifar", cifar}};
  const auto half =
      settings.get<std::string>(table + ".randomise", "none", sl::one_of({"none", "mnist", "cifar"}));
  const auto pictures =
      settings.get<std::string>(table + ".pictures", "original", sl::one_of({"original", "new"}));
  return {.randomised = halves.at(half), .new_pictures = pictures == "new"};
}

DataSource read_named_set(Settings& settings, const std::string& table) {
  DataSource source;
  source.dataset = settings.required_text(table + ".dataset", sl::one_of(named_set_names()));
  source.split = settings.get<std::string>(table + ".split", "train", sl::one_of({"train", "test"}));

  if (source.dataset == mnist_cifar_name) {
    source.mnist_cifar = read_mnist_cifar(settings, table);
  } else {
    discard_older(settings, table, "dataset", {"randomise", "pictures"});
  }
  if (named_set_takes_contamination(source.dataset)) {
    source.contamination = settings.get(table + ".contamination", 0.0, sl::between(0, 1));
  } else {
    discard_older(settings, table, "dataset", {"contamination"});
  }
  if (named_set_has_digits(source.dataset) || source.contamination > 0) {
    source.centre_digits = settings.get<std::string>(table + ".placement", "random",
                                                     sl::one_of({"random", "centre"})) == "centre";
  } else {
    discard_older(settings, table, "dataset", {"placement"});
    discard_older(settings, table, "contamination", {"placement"});
  }
  return source;
}

}  // namespace

DataSource read_source(Settings& settings, const std::string& table) {
  discard_replaced_source(settings, table);
  settings.declare(table + ".path");
  settings.declare(table + ".dataset");
  DataSource source;
  if (settings.find(table + ".dataset") == nullptr) {
    settings.refuse_near_miss(table + ".dataset");
    source.path = settings.required_path(table + ".path");
    source.list_rows = [path = source.path] { return list_path(path); };
  } else {
    source = read_named_set(settings, table);
  }
  source.limit = settings.get<int64_t>(table + ".limit", 0, sl::at_least(0));
  return source;
}

}  // namespace sidelight
