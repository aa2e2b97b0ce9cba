#include "experiment/source_settings.hpp"

#include <catch2/catch_test_macros.hpp>

#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

DataSource source_of(const std::string& lines, const std::vector<std::string>& overrides = {}) {
  const ScratchFolder folder;
  Settings settings(load_manifest(folder.write("m.toml", "[set]\n" + lines), overrides));
  DataSource source = read_source(settings, "set");
  settings.refuse_unknown_keys();
  return source;
}

const std::string stacked = "dataset = 'mnist_cifar'\nrandomise = 'cifar'\npictures = 'new'";
const std::string contaminated = "dataset = 'cifar10'\ncontamination = 0.25\nplacement = 'centre'";

TEST_CASE("each named set reads its own keys") {
  CHECK(source_of(stacked).mnist_cifar.randomised == MnistCifarVariant::Randomised::cifar);
  CHECK(source_of(stacked, {"set.randomise=mnist"}).mnist_cifar.randomised ==
        MnistCifarVariant::Randomised::mnist);
  CHECK(source_of(stacked).mnist_cifar.new_pictures);
  CHECK(source_of(contaminated).contamination == 0.25);
  CHECK(source_of(contaminated).centre_digits);
  CHECK_THAT(error_of([] { source_of(contaminated, {"set.contamination=1.5"}); }), says("at most 1"));
}

TEST_CASE("a key that does not apply to a set is unknown") {
  for (const char* lines :
       {"dataset = 'cifar10'\nplacement = 'centre'", "dataset = 'cifar10'\nrandomise = 'mnist'",
        "dataset = 'cifar100'\ncontamination = 0.5", "dataset = 'c_cifar10'\ncontamination = 0.5",
        "dataset = 'mnist_cifar'\nplacement = 'centre'", "path = 'images'\npictures = 'new'"}) {
    CHECK_THAT(error_of([&] { source_of(lines); }), says("m.toml:3:") && says("is not a known key"));
  }
}

TEST_CASE("a later source drops the keys that applied only to the earlier one") {
  for (const std::string& lines : {stacked, contaminated}) {
    CHECK(source_of(lines, {"set.path=images"}).dataset.empty());
    CHECK(source_of(lines, {"set.dataset=cifar100"}).dataset == "cifar100");
  }
  CHECK(source_of(contaminated, {"set.dataset=u_cifar10"}).centre_digits);
  CHECK(!source_of(contaminated, {"set.contamination=0"}).centre_digits);
  CHECK_THAT(error_of([] { source_of(stacked, {"set.dataset=mnist", "set.pictures=new"}); }),
             says("is not a known key"));
}

}  // namespace
}  // namespace sidelight::testing
