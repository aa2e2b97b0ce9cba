#include "formats/pickle.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"

namespace sidelight {
namespace {

/// Bounds the memory that a file can ask for. A tensor takes about 30.
constexpr size_t most_pickle_work = 5'000'000;

/// The opcodes of protocols 2 to 5, under the names that Python's `pickletools` gives them.
enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  pop = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8a,
  short_binunicode = 0x8c,
  empty_set = 0x8f,
  additems = 0x90,
  frozenset = 0x91,
  newobj_ex = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95
};

class PickleMachine {
 public:
  explicit PickleMachine(std::string_view& bytes) : bytes_(bytes) {}

  Pickle run() {
    for (auto opcode = next_opcode(); opcode != Opcode::stop; opcode = next_opcode()) {
      count_work(1);
      if (!push_constant(opcode) && !fill_container(opcode) && !make_object(opcode) && !keep_books(opcode)) {
        throw InputError("its pickle has the unknown opcode {}", static_cast<int>(opcode));
      }
    }
    const size_t root = pop();
    return {std::move(values_), root};
  }

 private:
  using Kind = PickledValue::Kind;

  void count_work(size_t amount) {
    work_ += amount;
    if (work_ > most_pickle_work) {
      throw InputError("its pickle has over {} parts", most_pickle_work);
    }
  }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size()) {
      throw InputError("its pickle is cut short");
    }
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  template <typename Number>
  Number take_number() {
    Number number;
    const std::string_view stored = take(sizeof number);
    std::memcpy(&number, stored.data(), stored.size());
    return number;
  }

  Opcode next_opcode() { return take_number<Opcode>(); }

  std::string_view take_line() {
    const std::string_view line = take(bytes_.find('\n'));
    take(1);
    return line;
  }

  void push(PickledValue value) {
    stack_.push_back(values_.size());
    values_.push_back(std::move(value));
  }
  void push_integer(int64_t number) { push({.kind = Kind::integer, .integer = number}); }
  void push_text(uint64_t length) { push({.kind = Kind::text, .text = take(length)}); }

  std::vector<size_t> pop(size_t count) {
    if (count > stack_.size()) {
      throw InputError("its pickle takes more values than it has made");
    }
    std::vector<size_t> popped(stack_.end() - static_cast<int64_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }
  size_t pop() { return pop(1)[0]; }
  size_t top() { return stack_.emplace_back(pop()); }

  std::vector<size_t> pop_to_mark() {
    if (marks_.empty()) {
      throw InputError("its pickle lacks a mark");
    }
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  /// A container of any other class is skipped with all that it holds.
  void add_items(Kind kind, const std::vector<size_t>& items) {
    if (PickledValue& container = values_[top()]; container.kind == kind) {
      container.items.insert(container.items.end(), items.begin(), items.end());
    }
  }

  std::vector<size_t> items_of(size_t value) {
    count_work(values_[value].items.size());
    return values_[value].items;
  }

  void push_long(std::string_view digits) {
    // Only sizes matter, which are never negative.
    const bool is_size =
        !digits.empty() && digits.size() <= sizeof(int64_t) && static_cast<uint8_t>(digits.back()) < 128;
    int64_t number = 0;
    std::memcpy(&number, digits.data(), is_size ? digits.size() : 0);
    push({.kind = is_size ? Kind::integer : Kind::other, .integer = number});
  }

  void push_call(size_t callee, size_t arguments) {
    const std::string_view name = values_[callee].kind == Kind::name ? values_[callee].text : "";
    if (name != "OrderedDict" && name != "defaultdict") {
      push({.kind = Kind::call, .text = name, .items = items_of(arguments)});
      return;
    }
    // Python 2 gives an OrderedDict its pairs as an argument.
    std::vector<size_t> entries;
    for (const size_t pairs : items_of(arguments)) {
      for (const size_t pair : items_of(pairs)) {
        std::ranges::copy(items_of(pair), std::back_inserter(entries));
      }
    }
    push({.kind = Kind::dictionary, .items = entries});
  }

  void push_remembered(uint64_t key) {
    if (!memo_.contains(key)) {
      throw InputError("its pickle refers to a value that it has not made");
    }
    stack_.push_back(memo_.at(key));
  }

  // Each of these four returns whether the opcode is one of its own.

  bool push_constant(Opcode opcode) {
    switch (opcode) {
      case Opcode::binint1:
        push_integer(take_number<uint8_t>());
        break;
      case Opcode::binint2:
        push_integer(take_number<uint16_t>());
        break;
      case Opcode::binint:
        push_integer(take_number<int32_t>());
        break;
      case Opcode::long1:
        push_long(take(take_number<uint8_t>()));
        break;
      case Opcode::short_binunicode:
      case Opcode::short_binstring:
      case Opcode::short_binbytes:
        push_text(take_number<uint8_t>());
        break;
      case Opcode::binunicode:
      case Opcode::binstring:
      case Opcode::binbytes:
        push_text(take_number<uint32_t>());
        break;
      case Opcode::binfloat:
        take(sizeof(double));
        [[fallthrough]];
      case Opcode::none:
      case Opcode::newtrue:
      case Opcode::newfalse:
        push({});
        break;
      default:
        return false;
    }
    return true;
  }

  bool fill_container(Opcode opcode) {
    switch (opcode) {
      case Opcode::empty_tuple:
      case Opcode::empty_list:
      case Opcode::empty_set:
        push({.kind = Kind::sequence});
        break;
      case Opcode::empty_dict:
        push({.kind = Kind::dictionary});
        break;
      case Opcode::tuple1:
      case Opcode::tuple2:
      case Opcode::tuple3:
        push({.kind = Kind::sequence,
              .items = pop(1 + static_cast<size_t>(opcode) - static_cast<size_t>(Opcode::tuple1))});
        break;
      case Opcode::tuple:
      case Opcode::frozenset:
        push({.kind = Kind::sequence, .items = pop_to_mark()});
        break;
      case Opcode::append:
        add_items(Kind::sequence, pop(1));
        break;
      case Opcode::appends:
      case Opcode::additems:
        add_items(Kind::sequence, pop_to_mark());
        break;
      case Opcode::setitem:
        add_items(Kind::dictionary, pop(2));
        break;
      case Opcode::setitems:
        add_items(Kind::dictionary, pop_to_mark());
        break;
      default:
        return false;
    }
    return true;
  }

  bool make_object(Opcode opcode) {
    switch (opcode) {
      case Opcode::global:
        take_line();
        push({.kind = Kind::name, .text = take_line()});
        break;
      case Opcode::stack_global:
        push({.kind = Kind::name, .text = values_[pop(2)[1]].text});
        break;
      case Opcode::reduce:
      case Opcode::newobj:
      case Opcode::newobj_ex: {
        const std::vector<size_t> parts = pop(opcode == Opcode::newobj_ex ? 3 : 2);
        push_call(parts[0], parts[1]);
        break;
      }
      case Opcode::binpersid:
        push({.kind = Kind::reference, .items = items_of(pop())});
        break;
      // An object's attributes are dropped.
      case Opcode::build:
        pop();
        break;
      default:
        return false;
    }
    return true;
  }

  bool keep_books(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto:
        take(1);
        break;
      case Opcode::frame:
        take(sizeof(uint64_t));
        break;
      case Opcode::mark:
        marks_.push_back(stack_.size());
        break;
      case Opcode::pop:
        pop();
        break;
      case Opcode::pop_mark:
        pop_to_mark();
        break;
      case Opcode::binput:
        memo_[take_number<uint8_t>()] = top();
        break;
      case Opcode::long_binput:
        memo_[take_number<uint32_t>()] = top();
        break;
      case Opcode::memoize:
        memo_.emplace(memo_.size(), top());
        break;
      case Opcode::binget:
        push_remembered(take_number<uint8_t>());
        break;
      case Opcode::long_binget:
        push_remembered(take_number<uint32_t>());
        break;
      default:
        return false;
    }
    return true;
  }

  std::string_view& bytes_;
  std::vector<PickledValue> values_;
  std::vector<size_t> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, size_t> memo_;
  size_t work_ = 0;
};

}  // namespace

Pickle read_pickle(std::string_view& bytes) {
  return PickleMachine(bytes).run();
}

}  // namespace sidelight
