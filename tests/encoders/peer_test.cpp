// Features from the program against those of timm, transformers and torchvision on the same weights.
#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>

#include <cstdlib>
#include <sstream>

#include "fetch/hub.hpp"
#include "program.hpp"

namespace sidelight::testing {
namespace {

void run_peer(const std::string& script, Words arguments) {
  const char* python = std::getenv("SIDELIGHT_PYTHON");
  if (python == nullptr) {
    SKIP("needs a Python peer: set SIDELIGHT_PYTHON to a python with timm, transformers and torchvision");
  }
  const ScratchFolder scratch;
  arguments.insert(arguments.begin(),
                   {"-B", SIDELIGHT_SOURCE "/tests/encoders/" + script, SIDELIGHT_PROGRAM, scratch.path()});
  const Outcome outcome = Process(python, arguments).wait();
  fmt::println("{}", outcome.output);
  CHECK(outcome.status == 0);
}

TEST_CASE("random weights under each library's names give that library's features") {
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  run_peer("random_peer.py", {});
}

TEST_CASE("foundation models' architectures and files give their libraries' features") {
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  run_peer("foundation_peer.py", {});
}

TEST_CASE("published models give their libraries' features on real images") {
  const ScopedVariable offline("HF_HUB_OFFLINE", "1");
  Words arguments{real_data_or_skip("cifar-10-batches-bin/test_batch.bin")};
  std::istringstream models(read_file(SIDELIGHT_SOURCE "/tests/encoders/published_models.txt"));
  for (std::string model; std::getline(models, model);) {
    try {
      HubModel(model, "main").file("model.safetensors");
    } catch (const MissingWeights&) {
      SKIP("needs " << model << " in the Hugging Face cache: run tests/encoders/fetch_models.py");
    }
    arguments.push_back(model);
  }
  run_peer("published_peer.py", arguments);
}

}  // namespace
}  // namespace sidelight::testing
