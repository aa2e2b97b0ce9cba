// Several ranks compute what one does.
#include <catch2/catch_test_macros.hpp>

#include <deque>

#include "base/text.hpp"
#include "launch.hpp"
#include "runtime/load_backend.hpp"
#include "same_states.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"
#include "train/trainer.hpp"

namespace sidelight::testing {
namespace {

const Words in_float64{"--device", "reference", "--set", "train.precision=f64"};

/// A batch of 12 rows, which 2 and 3 ranks divide.
Words training(const fs::path& manifest, const fs::path& run, int steps, Words more) {
  more.insert(more.begin(), {"train", manifest, "--out", run, "--stop-at", std::to_string(steps), "--set",
                             "train.batch_size=12", "--set", "train.epochs=4"});
  return more;
}

double first_loss(const fs::path& run) {
  return read_json_lines(run / "metrics.jsonl").at(0).at("loss");
}

void check_agreement(const TinyProject& project, const std::string& method, const std::string& encoder,
                     double side_ratio) {
  const std::string name = method + "-" + encoder;
  INFO(name);
  std::string text = manifest_text(method, encoder, /*has_side=*/true);
  text.replace(text.find("0.25"), 4, std::to_string(side_ratio));
  const fs::path manifest = project.write(name + ".toml", text);
  const auto run = [&](const char* device, int ranks) {
    return project / fmt::format("{}-{}-{}", name, device, ranks);
  };
  for (const int ranks : {1, 2, 3}) {
    INFO(ranks << " ranks");
    succeed_on_ranks(ranks, training(manifest, run("reference", ranks), 5, in_float64));
    succeed_on_ranks(ranks, training(manifest, run("cpu", ranks), 1, {"--device", "cpu"}));
    if (ranks > 1) {
      check_states_and_metrics(run("reference", ranks), run("reference", 1), 1e-7);
      CHECK(std::abs(first_loss(run("cpu", ranks)) / first_loss(run("cpu", 1)) - 1) <= 1e-4);
    }
  }
}

TEST_CASE("every method computes on 2 and 3 ranks what it does on 1, when only one rank has a side row") {
  const TinyProject project;
  for (const std::string& method : names_in(methods)) {
    check_agreement(project, method, needs_tokens(method) ? "vit" : "resnet", 1.0 / 12);
  }
}

TEST_CASE("ranks agree with tokens, masks and dropped paths, and when each has side rows") {
  const TinyProject project;
  check_agreement(project, "msn", "vit", 0.5);
  check_agreement(project, "dino", "convnext", 0.5);
  check_agreement(project, "supervised", "resnet", 0.5);
}

TEST_CASE("the cpu backend's gradients on 2 ranks are those on 1") {
  const TinyProject project;
  for (const int ranks : {1, 2}) {
    // Adam would blow up the rounding noise in gradients that are really zero.
    succeed_on_ranks(ranks, training(project.manifest(), project / std::to_string(ranks), 2,
                                     {"--device", "cpu", "--set", "optimiser.name=sgd"}));
  }
  check_states_and_metrics(project / "2", project / "1", 1e-4);
}

TEST_CASE("a run resumes on other numbers of ranks, and on the same number to the same bits") {
  const TinyProject project;
  succeed_on_ranks(1, training(project.manifest(), project / "one", 6, in_float64));
  for (const auto& [ranks, steps] : {std::pair{2, 2}, {3, 4}, {1, 6}}) {
    succeed_on_ranks(ranks, training(project.manifest(), project / "mixed", steps, in_float64));
  }
  check_states_and_metrics(project / "mixed", project / "one", 1e-7);

  CHECK_THAT(succeed_on_ranks(2, train_words(project, "unbroken")), says("2 ranks"));
  succeed_on_ranks(2, train_words(project, "paused", {"--stop-at", "5"}));
  succeed_on_ranks(2, train_words(project, "paused"));
  check_same_run(project / "paused", project / "unbroken");
  CHECK_THAT(succeed_on_ranks(2, train_words(project, "paused")), says("already finished"));
}

TEST_CASE("two ranks train to the same bits within a memory limit") {
  const TinyProject project;
  const Words deep{"encoder.stages=[4, 4]", "data.main.size=32"};
  Ranks two;
  two.count = 2;
  const auto backend = load_backend("cpu", {.threads = 1, .ranks = &two});
  const Experiment experiment(load_manifest(project.manifest(), deep));
  const size_t usual_bytes = plan_step(experiment, {*backend, DType::f32, 1}).plan.total_bytes();

  const auto train = [&](const std::string& limit) {
    succeed_on_ranks(2, train_words(project, limit,
                                    {"--stop-at=3", "--threads=1", "--set=" + deep[0], "--set=" + deep[1],
                                     "--set=train.memory_limit=" + limit}));
    return read_file(project / limit / "encoder.safetensors");
  };
  CHECK((train(std::to_string(usual_bytes * 3 / 4)) == train("auto")));
}

TEST_CASE("an unreadable image is replaced as on one rank, with its label, and is listed") {
  const TinyProject project;
  const fs::path manifest =
      project.write("labels.toml", manifest_text("supervised", "resnet", /*has_side=*/true));
  // The last of its class, so that the next has another label.
  const fs::path broken = project / "main/dark/11.png";
  fs::resize_file(broken, 60);
  Words options = in_float64;
  options.insert(options.end(), {"--set", "data.main.unreadable=0.1"});
  for (const int ranks : {1, 3}) {
    succeed_on_ranks(ranks, training(manifest, project / std::to_string(ranks), 7, options));
  }
  check_states_and_metrics(project / "3", project / "1", 1e-7);
  CHECK_THAT(read_file(project / "3/unreadable.csv"), says("dark/11.png"));
}

TEST_CASE("a batch that the ranks do not divide is refused once, with the nearest sizes") {
  const TinyProject project;
  const Outcome outcome = run_on_ranks(3, train_words(project, "run"));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.output, says("train.batch_size is 8, which 3 ranks do not divide; use 6 or 9"));
  CHECK_THAT(outcome.output, !says("error on rank"));
}

/// Rank 0 notes what it broadcasts, and rank 1 is given that later.
struct RanksInTurn : Ranks {
  mutable std::deque<std::string> sent;

  std::string broadcast(std::string text, int /*from*/) const override {
    if (is_first()) {
      return sent.emplace_back(text);
    }
    text = sent.front();
    sent.pop_front();
    return text;
  }
};

TEST_CASE("a rank whose images have other labels than those of rank 0 is refused") {
  const TinyProject project;
  const auto start_both = [&](int last_label_of_second) {
    RanksInTurn ranks;
    ranks.count = 2;
    const auto backend = load_backend("reference", {.ranks = &ranks});
    for (ranks.index = 0; ranks.index < 2; ++ranks.index) {
      std::string table = "path,label\n";
      for (int row = 0; row < 12; ++row) {
        const int label = row == 11 && ranks.index == 1 ? last_label_of_second : row % 2;
        table += fmt::format("side/{:02}.png,{}\n", row, label);
      }
      const Experiment experiment(
          load_manifest(project.write("labels.toml", manifest_text("supervised", "resnet", false)),
                        {"data.main.path=" + project.write("rows.csv", table).string()}));
      StateStore states(*backend);
      const Trainer trainer(experiment, {*backend, DType::f32, 1}, {project / "run"}, states);
    }
  };
  CHECK_NOTHROW(start_both(1));
  CHECK_THAT(error_of([&] { start_both(0); }), says("other images or labels"));
}

TEST_CASE("torchrun is refused, with the launchers that work") {
  const TinyProject project;
  const ScopedVariable run("TORCHELASTIC_RUN_ID", "none");
  const ScopedVariable size("WORLD_SIZE", "2");
  CHECK_THAT(refuse(train_words(project, "run")), says("torchrun started 2 processes") && says("mpirun"));
}

double elements_made_by(const Graph& graph, const std::string& prefix) {
  double elements = 0;
  for (const Node& node : graph.nodes) {
    elements += node.call.op.starts_with(prefix) ? static_cast<double>(node.call.outputs[0].elements()) : 0;
  }
  return elements;
}

TEST_CASE(
    "each rank does only its share of every method's encoder, and the gradients are summed at the end") {
  const TinyProject project;
  Ranks four;
  four.count = 4;
  const auto divided = load_backend("reference", {.ranks = &four});
  for (const std::string& method : names_in(methods)) {
    for (const auto& [encoder, op] : {std::pair{"resnet", "conv2d_grad_input"}, {"vit", "attention"}}) {
      if (needs_tokens(method) && op != std::string("attention")) {
        continue;
      }
      INFO(method << " with " << encoder);
      const fs::path file = project.write("shares.toml", manifest_text(method, encoder, /*has_side=*/true));
      const Experiment experiment(load_manifest(file, {"train.batch_size=64"}));
      const Plan whole = plan_step(experiment, {backend_named("reference"), DType::f32, 1}).plan;
      const Plan part = plan_step(experiment, {*divided, DType::f32, 1}).plan;
      CHECK(4 * elements_made_by(part.graph(), op) == elements_made_by(whole.graph(), op));
      CHECK(4 * elements_made_by(part.graph(), "augment") == elements_made_by(whole.graph(), "augment"));
      const auto is_of_gradients = [](const Node& node) {
        return node.call.op == "all_reduce" && node.path == "the optimiser";
      };
      CHECK(std::ranges::count_if(part.graph().nodes, is_of_gradients) >= 1);
    }
  }
}

}  // namespace
}  // namespace sidelight::testing
