#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "experiment/data_checks.hpp"
#include "support/errors.hpp"
#include "support/tiny_project.hpp"

namespace sidelight::testing {
namespace {

using Overrides = std::vector<std::string>;

std::string resolved(const fs::path& file, const Overrides& overrides, const std::string& key) {
  const Experiment experiment(load_manifest(file, overrides));
  const KeyValues& values = experiment.settings().resolved();
  const auto found = std::ranges::find(values, key, &KeyValues::value_type::first);
  return found == values.end() ? "absent" : format_value(found->second);
}

std::string refusal(const fs::path& file, const Overrides& overrides = {}) {
  return error_of([&] {
    const Experiment experiment(load_manifest(file, overrides));
    check_training_data(experiment);
    check_data(experiment);
  });
}

/// The refusal of the tiny manifest with more lines, the first of which is line 2.
std::string refusal_with(const TinyProject& project, const std::string& lines) {
  return refusal(project.write("more.toml", "extends = \"tiny.toml\"\n" + lines));
}

TEST_CASE("a row applies after its table, then what shrinks it, and --set last") {
  const TinyProject project;
  const fs::path table = project.write("table.toml", R"(extends = "tiny.toml"
train.epochs = 50
shrunk = { train.epochs = 2, optimiser.warmup = 0.5 }
rows.long = { train.epochs = 80, seed = 4, shrunk.train.epochs = 3 }
rows.again = { like = "long", seed = 5 }
rows.circle = { like = "circle" }
rows.lost = { like = "lng" }
rows.wrong = { train.epoch = 1 })");
  CHECK(resolved(table, {"row=again"}, "train.epochs") == "80");
  CHECK(resolved(table, {"row=again"}, "seed") == "5");
  CHECK(resolved(table, {"row=again", "scale=shrunk"}, "train.epochs") == "3");
  CHECK(resolved(table, {"row=again", "scale=shrunk"}, "optimiser.warmup") == "0.5");
  CHECK(resolved(table, {"train.epochs=7", "row=again", "scale=shrunk"}, "train.epochs") == "7");
  CHECK(resolved(table, {"rows.long.train.epochs=7", "row=long", "scale=shrunk"}, "train.epochs") == "7");
  const fs::path heir =
      project.write("heir.toml", "extends = 'table.toml'\nrow = 'long'\ntrain.epochs = 9\nrows.more = {}");
  CHECK(resolved(heir, {}, "train.epochs") == "9");
  CHECK(resolved(heir, {}, "seed") == "4");
  CHECK(resolved(heir, {"scale=shrunk"}, "train.epochs") == "3");

  CHECK_THAT(refusal(table), says("--set row=NAME") && says("long, again, circle"));
  CHECK_THAT(refusal(table, {"row=agian"}), says("again"));
  CHECK_THAT(refusal(table, {"row=circle"}), says("in a circle"));
  CHECK_THAT(refusal(table, {"row=lost"}), says("table.toml:7") && says("another row"));
  CHECK_THAT(refusal(table, {"row=wrong"}), says("table.toml:8") && says("train.epoch"));
  CHECK_THAT(refusal(project.manifest(), {"row=long"}), says("has none"));
  CHECK_THAT(refusal(project.manifest(), {"scale=shrunk"}), says("no table [shrunk]"));
}

TEST_CASE("three keys make a manifest, and the rest suits the method and the images") {
  const TinyProject project;
  const fs::path file = project.write(
      "least.toml", "data.main.path = 'main'\nencoder.plugin = 'resnet'\nmethod.plugin = 'barlow_twins'");
  CHECK(resolved(file, {}, "data.main.size") == "[8, 8]");
  CHECK(resolved(file, {}, "train.batch_size") == "24");
  CHECK(resolved(file, {}, "optimiser.name") == "\"adamw\"");
  CHECK(resolved(file, {}, "method.projector") == "[512, 512, 512]");
  CHECK(resolved(file, {"train.batch_size=256"}, "method.projector") == "[2048, 2048, 2048]");
  CHECK(resolved(file, {}, "views.first.solarize") == "0.0");
  CHECK(resolved(file, {}, "views.second.solarize") == "0.2");
  // The method's rate is for its own optimiser.
  CHECK(resolved(file, {"method.plugin=dino"}, "optimiser.weight_decay") == "0.04");
  CHECK(resolved(file, {"method.plugin=dino", "optimiser.name=lars"}, "optimiser.learning_rate") == "0.3");
}

TEST_CASE("extends merges tables, and a path starts from the file that gives it") {
  const TinyProject project;
  project.write("a/middle.toml",
                "extends = '../tiny.toml'\nseed = 5\ntrain.epochs = 7\ndata.test.path = 'held out'");
  const fs::path file = project.write("a/b/top.toml", "extends = '../middle.toml'\ntrain.epochs = 9");
  const ScopedVariable home("HOME", project.path().string());
  CHECK(resolved(project.write("c/home.toml", "extends = '~/a/middle.toml'"), {}, "seed") == "5");
  CHECK(resolved(file, {}, "train.epochs") == "9");
  CHECK(resolved(file, {}, "train.batch_size") == "8");
  CHECK(resolved(file, {}, "seed") == "5");
  CHECK(resolved(file, {}, "data.main.path") == format_value((project / "main").string()));
  CHECK(resolved(file, {}, "data.test.path") == format_value((project / "a/held out").string()));
}

TEST_CASE("an override takes TOML values and bare words, and the last one wins") {
  const TinyProject project;
  const fs::path file = project.manifest();
  CHECK(resolved(file, {"seed=1", "seed = 2"}, "seed") == "2");
  CHECK(resolved(file, {"method.projector=[4, 6]"}, "method.projector") == "[4, 6]");
  CHECK(resolved(file, {"encoder.stem=small"}, "encoder.stem") == "\"small\"");
  CHECK(resolved(file, {"encoder.stem=\"small\""}, "encoder.stem") == "\"small\"");
  CHECK(resolved(file, {"method.scale=2"}, "method.scale") == "2.0");
  CHECK(resolved(file, {"data.main.size=6"}, "views.second.size") == "[6, 6]");
  CHECK(resolved(file, {"regularizer.side_information={}"}, "regularizer.side_information.gamma") ==
        "\"auto\"");
  // A folder may look like a number, and starts from the working folder.
  CHECK(resolved(file, {"data.test.path=2024"}, "data.test.path") ==
        format_value((fs::current_path() / "2024").string()));
  CHECK_THAT(refusal(file, {"extends=other.toml"}), says("only in a manifest file"));
  CHECK_THAT(refusal(file, {"data.test.path=caf\xE9"}), says("rename it in UTF-8"));
  CHECK_THAT(refusal(file, {"seed"}), says("KEY=VALUE"));
  CHECK_THAT(refusal(file, {"seed=1\ntrain.epochs=2"}), says("must be an integer"));
  CHECK_THAT(refusal(file, {"train..epochs=2"}), says("cannot be a key"));
}

TEST_CASE("a later path replaces an inherited dataset, and the reverse") {
  const TinyProject project;
  const fs::path named =
      project.write("named.toml", "extends = 'tiny.toml'\ndata.test = { dataset = 'mnist', split = 'test' }");
  CHECK(resolved(named, {}, "data.test.path") == "absent");
  CHECK(resolved(named, {"data.test.path=x"}, "data.test.split") == "absent");
  CHECK_THAT(refusal_with(project, "data.test = { dataset = 'mnist', path = 'x' }"),
             says("keep one of the two"));
}

TEST_CASE("a view's own key beats a shared one, unless that is given later") {
  const TinyProject project;
  const fs::path file =
      project.write("views.toml", "extends = 'tiny.toml'\n[views]\nblur = 0.3\nsecond.blur = 0.9");
  CHECK(resolved(file, {}, "views.first.blur") == "0.3");
  CHECK(resolved(file, {}, "views.second.blur") == "0.9");
  CHECK(resolved(file, {"views.blur=0"}, "views.second.blur") == "0.0");
  CHECK(resolved(file, {"views.solarize=0"}, "views.second.solarize") == "0.0");
}

TEST_CASE("the written-out manifest reads back as itself") {
  const TinyProject project;
  const Experiment first(load_manifest(
      project.manifest(),
      {"regularizer.side_information.gamma=1e-7", "data.test.path=a \"b\"\\c\té", "method.scale=1e30"}));
  const std::string text = format_manifest(first.settings().resolved());
  const Experiment second(load_manifest(project.write("elsewhere/written.toml", text)));
  CHECK(format_manifest(second.settings().resolved()) == text);
}

TEST_CASE("an unknown name is refused with its file, its line and the nearest valid name") {
  const TinyProject project;
  const std::vector<std::array<std::string, 2>> typos{
      {"train.epocs = 3", "'epochs'"},
      {"train.batch = 3", "'batch_size'"},
      {"encoder.widht = 8", "'width'"},
      {"method.projecter = [8]", "'projector'"},
      {"regularizer.side_information.gama = 8", "'gamma'"},
      {"regularizer.side_info.gamma = 8", "'side_information'"},
      {"regulariser.side_information.gamma = 8", "'regularizer'"},
      {"optimizer.name = 'sgd'", "'optimiser'"},
      {"encoder.plugin = 'resnt'", "'resnet'"},
      {"method.plugin = 'barlow'", "'barlow_twins'"},
      {"encoder.stem = 'cifr'", "'cifar'"},
      {"views.flop = 0.5", "'flip'"},
      {"views.secnd.flip = 0.5", "'second'"},
      {"data.side.ration = 0.5", "'ratio'"},
      {"data.more.datset = 'mnist'", "'dataset'"},
      {"data.more.dataset = 'cifar-10'", "'cifar10'"},
      {"eval.shade.score = 'tests'", "'test'"},
      {"eval.other.scor = 'test'", "'score'"},
      {"eval.shade.knn.neighbors = 3", "'neighbours'"},
      {"sed = 3", "'seed'"},
  };
  for (const auto& [line, nearest] : typos) {
    INFO(line);
    CHECK_THAT(refusal_with(project, line), says("more.toml:2: ") && says("did you mean " + nearest));
  }
  CHECK_THAT(refusal_with(project, "train.learning_rate = 0.1"), says("optimiser.learning_rate"));
  CHECK_THAT(refusal(project.manifest(), {"train.epocs=3"}),
             says("--set train.epocs=3: ") && says("'epochs'"));
}

TEST_CASE("a wrong type or an impossible value is refused with its file, line and key") {
  const TinyProject project;
  const std::vector<std::array<std::string, 2>> faults{
      {"train.epochs = '3'", "train.epochs must be an integer, not \"3\""},
      {"train.epochs = 2.5", "train.epochs must be an integer"},
      {"train.epochs = 0", "train.epochs must be at least 1"},
      {"train.epochs = 2024-01-02", "not a date or time"},
      {"train.batch_size = 1", "train.batch_size must be at least 2"},
      {"train.batch_size = 40", "data.main has only 24"},
      {"train = 3", "train is an integer here, but a table at"},
      {"views = 3", "views must be a table"},
      {"seed = -1", "seed must be at least 0"},
      {"format = 2", "reads formats up to 1"},
      {"encoder.depth = 19", "encoder.depth must be 10, 18, 34 or 50"},
      {"encoder.stages = []", "encoder.stages must list"},
      {"method.projector = []", "method.projector must list"},
      {"method.projector = [8, 0]", "method.projector must be at least 1"},
      {"method.projector = [8, 'a']", "must be a list of integers"},
      {"method.scale = nan", "method.scale must be finite"},
      {"data.side.ratio = 1", "data.side.ratio must be at least 0 and below 1"},
      {"data.side.ratio = 0.01", "leaves no side row"},
      {"data.side.ratio = 0.99", "leaves no main row"},
      {"data.main.size = [8]", "must have 2 entries"},
      {"data.main.channels = 2", "must be 1 (grey) or 3 (RGB)"},
      {"data.test.size = 9", "differs from data.main.size"},
      {"data.path = 'main'", "such as [data.NAME]"},
      {"views.crop_scale = [0.9, 0.5]", "views.crop_scale must be [low, high]"},
      {"views.first.flip = 2", "views.first.flip must be at least 0 and at most 1"},
      {"optimiser.momentum = 0.5", "optimiser.momentum has no effect on adamw"},
      {"regularizer.side_information.gamma = -1", "gamma must be at least 0"},
      {"eval.shade.fit = 'side'", "data.side, which has no labels"},
      {"train.epochs = ", "not valid TOML"},
  };
  for (const auto& [line, message] : faults) {
    INFO(line);
    CHECK_THAT(refusal_with(project, line), says("more.toml:2: ") && says(message));
  }
}

TEST_CASE("a missing table or key is named") {
  const TinyProject project;
  CHECK_THAT(refusal(project.write("m.toml", "")), says("m.toml: data.main is required"));
  CHECK_THAT(refusal(project.write("m.toml", "[data.mian]\npath = 'main'")),
             says("m.toml:1: ") && says("'main'"));
  CHECK_THAT(refusal(project.write("m.toml", "data.main.path = 'main'")), says("encoder.plugin is required"));
  CHECK_THAT(refusal(project.manifest(), {"data.side.ratio=0", "regularizer.side_information.gamma=5"}),
             says("batches have no side rows"));
}

TEST_CASE("extends is refused if it is absent, cyclic or not a string") {
  const TinyProject project;
  project.write("b.toml", "\nextends = 'a.toml'");
  CHECK_THAT(refusal(project.write("a.toml", "extends = 'b.toml'")), says("b.toml:2: ") && says("cycle"));
  CHECK_THAT(refusal(project.write("a.toml", "extends = 'c.toml'")),
             says("a.toml:1: there is no manifest file"));
  CHECK_THAT(refusal(project.write("a.toml", "extends = ['b.toml']")), says("must be a string"));
  CHECK_THAT(refusal(project.write("a.toml", std::string(2 << 20, '#'))), says("1 MiB"));
}

TEST_CASE("evaluation sets must share class names") {
  const TinyProject project;
  project.write_image("other/cat/0.png", 100);
  CHECK_THAT(refusal(project.manifest(), {"data.test.path=" + (project / "other").string()}),
             says("shares no class name") && says("'cat'"));
  project.write_image("test/cat/0.png", 100);
  const std::vector<std::string> warnings = check_data(Experiment(load_manifest(project.manifest())));
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], says("data.main has no images of cat"));
}

}  // namespace
}  // namespace sidelight::testing
