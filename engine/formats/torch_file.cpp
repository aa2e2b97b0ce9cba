#include "formats/torch_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "base/error.hpp"
#include "formats/number_type.hpp"
#include "formats/pickle.hpp"
#include "formats/sample_bytes.hpp"
#include "formats/zip.hpp"

namespace sidelight {

struct TorchFile::NumberForm {
  std::string_view storage_class;
  int64_t bytes;
  /// Null for the numbers that no weight has.
  double (*load)(const uint8_t* numbers, size_t index);
};

namespace {

using NumberForm = TorchFile::NumberForm;
using PickledKind = PickledValue::Kind;

constexpr std::string_view zip_signature = "PK\3\4";
constexpr uint64_t most_pickle_bytes = 100'000'000;

constexpr std::array number_forms{NumberForm{"FloatStorage", 4,
                                             [](const uint8_t* numbers, size_t index) -> double {
                                               return load_sample<float>(numbers, index);
                                             }},
                                  NumberForm{"DoubleStorage", 8, load_sample<double>},
                                  NumberForm{"HalfStorage", 2,
                                             [](const uint8_t* numbers, size_t index) -> double {
                                               return from_float16(load_sample<uint16_t>(numbers, index));
                                             }},
                                  NumberForm{"BFloat16Storage", 2,
                                             [](const uint8_t* numbers, size_t index) -> double {
                                               return from_bfloat16(load_sample<uint16_t>(numbers, index));
                                             }},
                                  NumberForm{"LongStorage", 8, nullptr},
                                  NumberForm{"IntStorage", 4, nullptr},
                                  NumberForm{"ShortStorage", 2, nullptr},
                                  NumberForm{"CharStorage", 1, nullptr},
                                  NumberForm{"ByteStorage", 1, nullptr},
                                  NumberForm{"BoolStorage", 1, nullptr}};

/// What a pickle of PyTorch's says about tensors.
class PickledTensors {
 public:
  explicit PickledTensors(std::string_view& bytes) : pickle_(read_pickle(bytes)) {}

  std::map<std::string, TorchFile::View> views() {
    std::map<std::string, TorchFile::View> found;
    collect(pickle_.values[pickle_.root], "", found);
    return found;
  }

  /// Of every storage, by its key. Null for a class that is not known.
  std::map<std::string, const NumberForm*> forms() const {
    std::map<std::string, const NumberForm*> found;
    for (const PickledValue& value : pickle_.values) {
      if (value.kind == PickledKind::reference && item(value, 0, PickledKind::text).text == "storage") {
        found.emplace(key_of(value), form_of(value));
      }
    }
    return found;
  }

 private:
  static constexpr size_t most_name_bytes = 500;

  const PickledValue& item(const PickledValue& of, size_t index, PickledKind kind) const {
    if (index >= of.items.size() || pickle_.values[of.items[index]].kind != kind) {
      throw InputError("it describes a tensor in an unknown way");
    }
    return pickle_.values[of.items[index]];
  }

  int64_t size_at(const PickledValue& of, size_t index) const {
    const int64_t size = item(of, index, PickledKind::integer).integer;
    if (size < 0 || size > int64_t{1} << 40) {
      throw InputError("it gives a tensor the impossible size {}", size);
    }
    return size;
  }

  Shape sizes_at(const PickledValue& of, size_t index) const {
    const PickledValue& list = item(of, index, PickledKind::sequence);
    if (list.items.size() > 16) {
      throw InputError("it gives a tensor over 16 axes");
    }
    Shape sizes(list.items.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      sizes[axis] = size_at(list, axis);
    }
    return sizes;
  }

  std::string key_of(const PickledValue& storage) const {
    return std::string(item(storage, 2, PickledKind::text).text.substr(0, most_name_bytes));
  }

  const NumberForm* form_of(const PickledValue& storage) const {
    const auto* form =
        std::ranges::find(number_forms, item(storage, 1, PickledKind::name).text, &NumberForm::storage_class);
    return form == number_forms.end() ? nullptr : form;
  }

  /// Nothing for a tensor that cannot be a weight: one of integers, or one that repeats its numbers.
  std::optional<TorchFile::View> view_of(const PickledValue& call) const {
    const PickledValue& storage = item(call, 0, PickledKind::reference);
    TorchFile::View view{key_of(storage), form_of(storage), size_at(call, 1), sizes_at(call, 2),
                         sizes_at(call, 3)};
    // A storage that is itself part of another, which only the earliest releases wrote.
    const bool is_part =
        storage.items.size() > 5 && pickle_.values[storage.items[5]].kind != PickledKind::other;
    if (view.shape.size() != view.strides.size() || is_part) {
      throw InputError("it describes a tensor in an unknown way");
    }
    // As real numbers, which cannot overflow.
    double count = 1;
    double span = 1;
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      count *= static_cast<double>(view.shape[axis]);
      span += static_cast<double>(view.shape[axis] - 1) * static_cast<double>(view.strides[axis]);
    }
    if (view.form == nullptr || view.form->load == nullptr || count == 0 || count > span) {
      return std::nullopt;
    }
    view.span = static_cast<int64_t>(std::min(span, 1e15));
    return view;
  }

  void collect(const PickledValue& value, const std::string& name,
               std::map<std::string, TorchFile::View>& found) {
    // These also end a cycle, since each level lengthens the name.
    if (++visits_ > 2'000'000 || found.size() > 100'000) {
      throw InputError("it holds over 100,000 tensors, or over two million other values");
    }
    if (name.size() > most_name_bytes) {
      return;
    }
    if (value.kind == PickledKind::call) {
      const bool is_parameter = value.text.starts_with("_rebuild_parameter");
      const PickledValue& call = is_parameter ? item(value, 0, PickledKind::call) : value;
      const bool is_tensor = call.text == "_rebuild_tensor_v2" || call.text == "_rebuild_tensor";
      if (const auto view = is_tensor ? view_of(call) : std::nullopt) {
        found.insert_or_assign(name.empty() ? name : name.substr(1), *view);
      }
    }
    for (size_t index = 0; value.kind == PickledKind::sequence && index < value.items.size(); ++index) {
      collect(pickle_.values[value.items[index]], name + "." + std::to_string(index), found);
    }
    for (size_t index = 0; value.kind == PickledKind::dictionary && index + 1 < value.items.size();
         index += 2) {
      const PickledValue& key = pickle_.values[value.items[index]];
      const std::string text = key.kind == PickledKind::text
                                   ? std::string(key.text.substr(0, most_name_bytes))
                                   : std::to_string(key.integer);
      collect(pickle_.values[value.items[index + 1]], fmt::format("{}.{}", name, text), found);
    }
  }

  Pickle pickle_;
  int64_t visits_ = 0;
};

}  // namespace

bool is_torch_file(const fs::path& file) {
  const InputFile input(file);
  const std::string start = input.read(0, std::min<uint64_t>(input.size(), 9));
  // A safetensors file may start with any length, but its header follows at the ninth byte.
  return !start.ends_with('{') && (start.starts_with(zip_signature) || start.starts_with('\x80'));
}

TorchFile::TorchFile(const fs::path& file) : file_(std::make_shared<InputFile>(file)) {
  try {
    if (file_->signature().starts_with(zip_signature)) {
      read_archive();
    } else {
      read_stream();
    }
    for (const auto& [name, view] : views_) {
      const auto storage = storages_.find(view.storage);
      if (storage == storages_.end() ||
          static_cast<uint64_t>((view.first + view.span) * view.form->bytes) > storage->second.bytes) {
        throw InputError("the numbers of its tensor '{}' are missing", name);
      }
    }
  } catch (const InputError& reason) {
    throw InputError("{} is not a readable PyTorch file: {}", file.string(), reason.what());
  }
  if (views_.empty()) {
    throw InputError(
        "{} holds no dictionary of tensors. If it holds a whole network, save that network's state_dict() "
        "instead",
        file.string());
  }
}

void TorchFile::read_archive() {
  const ZipFile archive(file_);
  for (const ZipMember& member : archive.list("")) {
    // All members lie in one folder, which has any name.
    const std::string inner = member.name.substr(member.name.find('/') + 1);
    if (inner.starts_with("data/") && member.bytes > 0) {
      if (member.is_deflated) {
        throw InputError("it has been compressed since it was saved");
      }
      storages_[inner.substr(inner.find('/') + 1)] = {archive.offset_of(member), member.bytes};
    } else if (inner == "data.pkl" || inner == "byteorder") {
      if (member.bytes > most_pickle_bytes) {
        throw InputError("its {} is over 100 MB", inner);
      }
      std::string content;
      archive.read(member, member.bytes, [&](std::string_view piece) { content += piece; });
      if (std::string_view bytes = content; inner == "data.pkl") {
        views_ = PickledTensors(bytes).views();
      } else if (content != "little") {
        throw InputError("its numbers are not little-endian");
      }
    }
  }
}

void TorchFile::read_stream() {
  const std::string start = file_->read(0, std::min(file_->size(), most_pickle_bytes));
  std::string_view bytes = start;
  // A magic number, a version and facts about the machine come first.
  for (int header = 0; header < 3; ++header) {
    read_pickle(bytes);
  }
  PickledTensors tensors(bytes);
  views_ = tensors.views();
  const std::map<std::string, const NumberForm*> forms = tensors.forms();
  const Pickle order = read_pickle(bytes);
  uint64_t offset = start.size() - bytes.size();
  for (const size_t listed : order.values[order.root].items) {
    const auto form = forms.find(std::string(order.values[listed].text));
    if (form == forms.end() || form->second == nullptr) {
      throw InputError("it has a storage of an unknown kind");
    }
    uint64_t count = 0;
    std::memcpy(&count, file_->read(offset, sizeof count).data(), sizeof count);
    offset += sizeof count;
    if (count > (file_->size() - offset) / form->second->bytes) {
      throw InputError("it is cut short");
    }
    storages_[form->first] = {offset, count * form->second->bytes};
    offset += count * form->second->bytes;
  }
}

std::map<std::string, Shape> TorchFile::shapes() const {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, view] : views_) {
    shapes[name] = view.shape;
  }
  return shapes;
}

HostTensor TorchFile::read(const std::string& name) const {
  const View& view = views_.at(name);
  const std::string stored = file_->read(storages_.at(view.storage).offset + view.first * view.form->bytes,
                                         view.span * view.form->bytes);
  HostTensor tensor({DType::f64, view.shape});
  Shape index(view.shape.size());
  int64_t place = 0;
  for (double& number : tensor.as<double>()) {
    number = view.form->load(reinterpret_cast<const uint8_t*>(stored.data()), place);
    for (size_t axis = index.size(); axis-- > 0;) {
      place += view.strides[axis];
      if (++index[axis] < view.shape[axis]) {
        break;
      }
      place -= view.strides[axis] * view.shape[axis];
      index[axis] = 0;
    }
  }
  return tensor;
}

}  // namespace sidelight
