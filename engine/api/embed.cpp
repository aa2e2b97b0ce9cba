#include "api/detail/loaded_encoder.hpp"
#include "api/detail/outputs.hpp"
#include "eval/lens/patch_encoder.hpp"
#include "report/embedding_files.hpp"

namespace sidelight {
namespace {

/// Returns the table that goes beside the array.
fs::path claim_embedding(const Destination& out, const Experiment& experiment) {
  const fs::path table = fs::path(out.path).replace_extension(".csv");
  const auto are_ours = [&](const fs::path& /*either*/) { return is_embedding(out.path, table); };
  claim_output(out, {"embed", {".npy"}, are_ours}, experiment);
  claim_output({table, out.is_forced}, {"embed", {}, are_ours}, experiment);
  return table;
}

}  // namespace

WrittenRows Encoder::embed(const Context& context, const ImageSource& images, const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const fs::path table = claim_embedding(out, input.experiment());
  Encoded encoded{.features = std::move(loaded_->encode(input, {"features"}).at("features"))};
  encoded.images = input.reader().readable_part();
  write_embedding(out.path, table, encoded);
  return {encoded.features.rows, encoded.features.columns};
}

WrittenRows Encoder::embed_patches(const Context& context, const ImageSource& images,
                                   const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const fs::path table = claim_embedding(out, input.experiment());
  const std::scoped_lock held(loaded_->lock);
  const Session& session = loaded_->session;
  // The array goes to the disk as it is made, so its header must know which images cannot be read.
  hash_pixels(input.reader(), context.threads);
  warn_of_unreadable(input.reader());
  UnreadableImages readable(input.reader().readable_part(), 0, "a set that was readable before");
  Plan plan = plan_patches(session.experiment, session.compute, readable.set().size());
  check_plan_on_gpu(plan);
  Shape shape = output_shape(plan, "patches");
  shape[0] = readable.set().size();
  const int64_t width = element_count(shape) / shape[0];

  AtomicFile numbers(out.path);
  numbers.write(npy_header(shape));
  Executor encoder(std::move(plan), session.states);
  encode_batches(encoder, readable, context.threads, {}, [&](int64_t /*first*/, const Integers& rows) {
    numbers.write(
        bytes_of(encoder.output("patches").converted_to(DType::f32).as<float>().first(rows.size() * width)));
  });
  commit_embedding(numbers, table, readable.set());
  return {shape[0], width};
}

}  // namespace sidelight
