// tests/peers/fit_peer.py compares the scores with scikit-learn's.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "cli/feature_file.hpp"
#include "spots.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Words fit_words(const Spots& spots, const std::string& run, const std::string& table = "rows.csv") {
  return {"fit",
          spots / table,
          "--weights",
          spots / "start/encoder.safetensors",
          "--out",
          spots / run,
          "--set=data.main.where=kind == main",
          "--set=data.side={like='main', where='kind == side'}"};
}

TEST_CASE("the cache changes no result, serves other labels, and survives damage") {
  const Spots spots;
  const auto predictions = [&](const std::string& run, const char* mib,
                               const std::string& table = "rows.csv") {
    const ScopedVariable folder("SIDELIGHT_CACHE", (spots / "cache").string());
    const ScopedVariable limit("SIDELIGHT_FEATURE_CACHE_MIB", mib);
    succeed(fit_words(spots, run, table));
    return read_file(spots / run / "evaluations/fit/predictions-linear.csv");
  };
  const std::string fresh = predictions("none", "0");
  CHECK(!fs::exists(spots / "cache/features"));
  CHECK(predictions("first", "100") == fresh);
  const auto entries = files_in(spots / "cache/features");
  CHECK(predictions("second", "100") == fresh);

  // The same images in another order, of which some have the other label.
  std::vector<std::string> lines = split(read_file(spots / "rows.csv"), '\n');
  std::reverse(lines.begin() + 1, lines.end());
  for (size_t line = 1; line < 30; line += 3) {
    lines[line].replace(lines[line].find("blue"), 4, "red");
  }
  spots.write("other.csv", join(lines, "\n"));
  CHECK(predictions("other", "100", "other.csv") != fresh);
  CHECK(files_in(spots / "cache/features") == entries);

  for (auto [name, content] : entries) {
    content[content.size() / 2] ^= 0x40;
    spots.write("cache/features/" + name, content);
  }
  CHECK(predictions("damaged", "100") == fresh);
  spots.write_spot("images/000.png", 2);
  CHECK(predictions("changed", "1") == predictions("changed afresh", "0"));
  size_t bytes = 0;
  for (const auto& [name, content] : files_in(spots / "cache/features")) {
    bytes += content.size();
  }
  CHECK(bytes <= 1U << 20U);
}

TEST_CASE("features are in bf16 only on request, and then near those in float32") {
  const Spots spots;
  succeed(fit_words(spots, "run"));
  const auto embedding_in = [&](const std::string& precision) -> Words {
    return {"embed", spots / "run", "main", "--out", spots / (precision + ".npy"), "--precision", precision};
  };
  if (!backend_named("cpu").computes_in(DType::bf16)) {
    CHECK_THAT(refuse(embedding_in("bf16")), says("precision is bf16"));
    return;
  }
  succeed(embedding_in("f32"));
  succeed(embedding_in("bf16"));
  succeed({"embed", spots / "run", "main", "--out", spots / "usual.npy"});
  const auto numbers_in = [&](const char* file) { return read_feature_numbers(spots / file); };
  const Numbers exact = numbers_in("f32.npy");
  CHECK(numbers_in("usual.npy") == exact);
  CHECK(numbers_in("bf16.npy") != exact);
  CHECK(largest_difference(numbers_in("bf16.npy"), exact) < 0.1 * largest_magnitude(exact));
}

TEST_CASE("a lens that does not help is left out of the classifier, and stays with the run") {
  const Spots spots;
  // The label is a tint, which the side images call a nuisance.
  std::string table = "path,label,kind\n";
  for (int index = 0; index < 90; ++index) {
    Random random(1, "tint", index);
    std::vector<uint8_t> pixels(3072);
    for (size_t at = 0; at < pixels.size(); ++at) {
      pixels[at] = static_cast<uint8_t>(100 + random.below(6) + (at % 3 == 0 ? 60 * (index % 2) : 0));
    }
    write_png(spots / fmt::format("images/tint{}.png", index), {32, 32, 3}, pixels);
    table += fmt::format("images/tint{}.png,{},{}\n", index, index % 2, index < 60 ? "main" : "side");
  }
  spots.write("tints.csv", table);
  CHECK_THAT(succeed(fit_words(spots, "run", "tints.csv")), says("was saved, without the lens"));
  const nlohmann::json scores = read_json(spots / "run/results.json")["eval"]["fit"];
  CHECK(scores["uses_lens"] == false);
  CHECK(linear_accuracy(scores) == 1);
  CHECK_THAT(succeed(spots.embed("run")), says("of 88 features"));
  succeed({"predict", spots / "run", spots / "images/tint1.png", "--out", spots / "p.csv"});
  CHECK_THAT(read_file(spots / "p.csv"), says("p_0,p_1,unlike_side") && says("tint1.png,,,1,"));
}

TEST_CASE("`explain` and `suggest` replace only their own files, and stay inside their folder") {
  const Spots spots;
  succeed(fit_words(spots, "run"));
  const auto explain = [&](const std::string& images, const std::string& out) {
    return Words{"explain", spots / "run", spots / images, "--out", spots / out};
  };
  spots.write("lists/up.csv", "path\n../images/000.png\n");
  succeed(explain("lists/up.csv", "maps"));
  succeed(explain("lists/up.csv", "maps"));
  CHECK(fs::exists(spots / "maps/images/000.npy"));
  spots.write("maps/images/000.png", "mine");
  CHECK_THAT(refuse(explain("lists/up.csv", "maps")), says("was not written by `explain`"));
  CHECK_THAT(refuse(explain("images", "images")), says("data.images"));
  Words of_class = explain("lists/up.csv", "other");
  of_class.emplace_back("--class=rde");
  CHECK_THAT(refuse(of_class), says("'red'"));

  // The run has labels for all but the images without a spot.
  const auto suggest = [&](const char* count) {
    return Words{"suggest", spots / "run", spots / "images", "--count", count, "--out", spots / "next.csv"};
  };
  succeed(suggest("6"));
  const std::vector<std::string> lines = split(read_file(spots / "next.csv"), '\n');
  REQUIRE(std::set(lines.begin(), lines.end()).size() == 7);
  for (const std::string& line : std::span(lines).subspan(1)) {
    CHECK(std::stoi(line) % 3 == 1);
  }
  CHECK_THAT(refuse(suggest("41")), says("only 40"));
}

}  // namespace
}  // namespace sidelight::testing
