// What a report says. peers/browser_peer.py checks how it looks.
#include <catch2/catch_test_macros.hpp>

#include "base/text.hpp"
#include "spots.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

std::string methods_in(const fs::path& report) {
  const std::string page = read_file(report);
  const size_t start = page.find('>', page.find("<p class=\"methods\"")) + 1;
  return page.substr(start, page.find("</p>", start) - start);
}

/// The cells below the header, of a table without quotes.
std::vector<Words> rows_in(const fs::path& table) {
  std::vector<Words> rows;
  for (const std::string& line : split(read_file(table), '\n')) {
    rows.push_back(split(line, ','));
  }
  return {rows.begin() + 1, rows.end()};
}

}  // namespace

TEST_CASE("a report pictures the surest mistakes, also when it is written again") {
  const TinyProject project;
  for (const char* name : {"a", "b", "c"}) {
    project.write_image(fmt::format("test/dark/light-{}.png", name), 190);
  }
  succeed(train_words(project, "run"));
  std::multimap<double, std::string, std::greater<>> wrong;
  // Without a group, the cells are id, name, label, prediction and the two probabilities.
  for (const Words& row : rows_in(project / "run/evaluations/shade/predictions-linear.csv")) {
    if (row.at(2) != row.at(3)) {
      wrong.emplace(std::max(std::stod(row.at(4)), std::stod(row.at(5))), row[1]);
    }
  }
  REQUIRE(wrong.size() >= 2);
  Words expected;
  for (const auto& [probability, name] : wrong) {
    expected.push_back(name);
  }
  const fs::path shown = project / "run/report-plots/shade-mistakes.csv";
  Words names;
  for (const Words& row : rows_in(shown)) {
    names.push_back(row[0]);
  }
  CHECK(names == expected);
  const std::string page = read_file(project / "run/report.html");
  CHECK_THAT(page, says(fmt::format("{} of the 27 images got a wrong answer", wrong.size())) &&
                       says("dark\ntaken for light ("));

  const fs::path picture = fs::path(shown).replace_extension(".svg");
  const std::string before = read_file(picture);
  // A new file moves the others in their set.
  project.write_image("test/dark/0-new.png", 60);
  succeed({"report", project / "run"});
  CHECK((read_file(picture) == before));
}

TEST_CASE("the methods paragraph has what the run recorded, even after its set has grown") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--set=seed=7", "--device=cpu", "--set=train.precision=f32"}));
  project.write_image("main/dark/later.png", 60);
  succeed({"eval", project / "run"});
  const std::string methods = methods_in(project / "run/report.html");
  for (const char* fact :
       {"The main set had 24 images", "the side set had 12 images", "started from random weights",
        "for 12 steps in batches of 8, about 25% of them side images", "gamma = 20",
        "Training ran on cpu in f32", "scored on 24 images of the test set", "The random seed was 7",
        "“Barlow Twins: ", "“Deep Residual Learning", "“Self-Supervised Learning with Side Information”"}) {
    CHECK_THAT(methods, says(fact));
  }
  CHECK_THAT(methods, says("Sidelight " SIDELIGHT_VERSION) && !says("/") && !says("dark") && !says("DINO"));
}

TEST_CASE("frozen weights show each score once, and their paragraph names no file or patient") {
  const Spots spots;
  CHECK_THAT(succeed(spots.eval("run")), says("without the lens") && !says("untrained"));
  const nlohmann::json result = read_json(spots / "run/results.json")["eval"]["spot"];
  CHECK_THAT(
      read_file(spots / "run/report.html"),
      !says("ntrained") &&
          says(fmt::format(
              "Gain from side images <strong>{:+.1f} points</strong> <small>95% interval {:+.1f}",
              100 * result["lens_gain"].get<double>(), 100 * result["lens_gain_interval"][0].get<double>())));
  CHECK_THAT(methods_in(spots / "run/report.html"),
             says("was not trained, and had weights from a local file") &&
                 says("2-fold cross-validation on 80 images of the main set in 40 groups") && !says("/") &&
                 !says("safetensors") && !says("patient"));

  succeed(spots.eval("own", {"lens.fit_on=main"}));
  CHECK_THAT(read_file(spots / "own/report.html"), says("Gain from the lens") && !says("Gain from side"));
}

TEST_CASE("a report pictures the largest errors of a regression") {
  const Spots spots;
  std::string table = "path,label,amount\n";
  for (int index = 0; index < 40; ++index) {
    table += fmt::format("images/{:03}.png,x,{}\n", index, index == 17 ? 500 : index % 3);
  }
  succeed({"fit", spots.write("amounts.csv", table), "--weights", spots / "start", "--out", spots / "run",
           "--set=eval.fit.regression=amount"});
  const std::vector<Words> rows = rows_in(spots / "run/report-plots/fit-mistakes.csv");
  REQUIRE(rows.size() == 12);
  CHECK(rows[0][0] == "images/017.png");
}

TEST_CASE("the gain from side images is only between runs that differ in nothing else") {
  const TinyProject project;
  succeed(train_words(project, "side"));
  const auto gain_against = [&](const std::string& run, const std::string& setting) {
    succeed(
        {"train", project.manifest(), "--out", project / run, "--set=data.side.ratio=0", "--set", setting});
    succeed({"report", project / run, project / "side", "--out", project / "both.html"});
    const std::string page = read_file(project / "both.html");
    return split(page.substr(page.find("Gain from side images")), '\n')[0];
  };
  const auto accuracy = [&](const std::string& run) {
    return linear_accuracy(read_json(project / run / "results.json")["eval"]["shade"]);
  };
  const std::string gain = gain_against("deeper/plain", "train.epochs=4");
  CHECK_THAT(gain, says(fmt::format("{:+.1f} points", 100 * (accuracy("side") - accuracy("deeper/plain")))) &&
                       says("side against plain, for these runs alone"));
  CHECK_THAT(gain_against("wider", "encoder.width=8"), says("not measured"));
  CHECK_THAT(read_file(project / "side/report.html"), says("Gain from side images <strong>not measured"));
}

TEST_CASE("the curve of the method's loss leaves out the regularizer") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--set=regularizer.side_information.gamma=100000"}));
  const nlohmann::json last = read_json_lines(project / "run/metrics.jsonl").back();
  const double drawn = std::stod(rows_in(project / "run/report-plots/curve-method-loss.csv").back().back());
  CHECK(std::abs(drawn - last["invariance"].get<double>() - last["redundancy"].get<double>()) < 1e-4);
}

TEST_CASE("each shipped plugin that comes from a paper has a title to cite") {
  const fs::path plugins = SIDELIGHT_SOURCE "/plugins";
  const std::string papers = read_file(plugins / "papers.csv");
  for (const std::string kind : {"encoder", "method"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(plugins / (kind + "s"))) {
      if (const std::string name = entry.path().filename(); entry.is_directory() && name != "supervised") {
        CHECK_THAT(papers, says(fmt::format("\n{}.plugin,{},", kind, name)));
      }
    }
  }
}

}  // namespace sidelight::testing
