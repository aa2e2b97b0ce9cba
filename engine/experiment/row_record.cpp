#include "experiment/row_record.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/random.hpp"
#include "formats/safetensors.hpp"

namespace sidelight {
namespace {

constexpr const char* row_record_format = "1";
const std::string trained_prefix = "trained.";
const std::string drawn_prefix = "drawn.";

template <typename Row>
HostTensor rows_as_tensor(const std::vector<Row>& rows) {
  static_assert(std::has_unique_object_representations_v<Row>);
  HostTensor tensor({DType::i64, {std::ssize(rows), sizeof(Row) / sizeof(int64_t)}});
  std::memcpy(tensor.data(), rows.data(), tensor.type().bytes());
  return tensor;
}

template <typename Row>
std::vector<Row> read_rows_of(const SafetensorsReader& file, const std::string& name) {
  const HostTensor tensor = file.read(name);
  if (tensor.type().dtype != DType::i64 || tensor.type().rank() != 2 ||
      tensor.shape()[1] != sizeof(Row) / sizeof(int64_t)) {
    throw InputError("{} is damaged at '{}'; restore it", file.file().string(), name);
  }
  const std::span<const Row> rows = tensor.as<Row>();
  return {rows.begin(), rows.end()};
}

}  // namespace

RowRecord RowRecord::read(const fs::path& run) {
  RowRecord record;
  if (run.empty() || !fs::exists(file_in(run))) {
    return record;
  }
  const SafetensorsReader file(file_in(run));
  Metadata metadata = file.metadata();
  if (metadata["format"] != row_record_format) {
    throw InputError("{} has format '{}', but this version of Sidelight reads format {}; upgrade it",
                     file.file().string(), metadata["format"], row_record_format);
  }
  for (const auto& [name, type] : file.types()) {
    if (name.starts_with(trained_prefix)) {
      record.trained[name.substr(trained_prefix.size())] = read_rows_of<RowMarks>(file, name);
    } else if (name.starts_with(drawn_prefix)) {
      record.draws[name.substr(drawn_prefix.size())] = {metadata[name], read_rows_of<uint64_t>(file, name)};
    }
  }
  return record;
}

void RowRecord::write(const fs::path& run) const {
  NamedTensors tensors;
  Metadata metadata{{"format", row_record_format}};
  for (const auto& [set, marks] : trained) {
    tensors[trained_prefix + set] = rows_as_tensor(marks);
  }
  for (const auto& [set, draw] : draws) {
    tensors[drawn_prefix + set] = rows_as_tensor(draw.hashes);
    metadata[drawn_prefix + set] = draw.keys;
  }
  TensorTypes types;
  for (const auto& [name, tensor] : tensors) {
    types[name] = tensor.type();
  }
  write_safetensors(file_in(run), types, metadata, [&](const std::string& name) { return tensors.at(name); });
}

std::vector<uint64_t> hash_row_names(const Table& table) {
  std::vector<uint64_t> hashes(table.rows());
  for (const char* part : {column::path, column::name, column::item}) {
    const Table::Column* cells = table.find(part);
    for (int64_t row = 0; cells != nullptr && row < table.rows(); ++row) {
      hashes[row] = stable_hash((*cells)[row], hashes[row] + 1);
    }
  }
  return hashes;
}

}  // namespace sidelight
