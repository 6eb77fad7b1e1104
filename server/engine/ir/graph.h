// The one form of a computation. Formats build it, rewrites change it, and a Program runs it.

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "kernels/core/convert.h"
#include "kernels/core/kernel_call.h"
#include "kernels/core/size.h"
#include "kernels/core/tensor.h"

namespace tensord {

// The most nodes, inputs, constants and outputs that a file or a message may have, of each.
inline constexpr int kMaxGraphNodes = 200'000;

inline constexpr int kNone = -1;

using ValueId = int;

// Unset where not even the rank is known before the graph runs.
using Type = std::optional<SymbolicSpec>;

// Every symbol is the size of one axis of one value: an input, or a result that no formula
// predicts.
inline Size SymbolOf(ValueId value, int axis) {
  return Size::Symbol(int64_t{value} * kMaxRank + axis);
}
inline ValueId ValueOfSymbol(int64_t id) { return static_cast<ValueId>(id / kMaxRank); }
inline int AxisOfSymbol(int64_t id) { return static_cast<int>(id % kMaxRank); }

struct ValueInfo {
  Type type;
  Tensor constant = {};
  std::optional<Sizes> elements = {};  // Of a small tensor of sizes. Some may be unknown.
  int producer = kNone;
};

// An attribute that is given when sizes are known: by formulas, or else by a tensor's elements.
struct Feed {
  bool operator==(const Feed& other) const = default;

  std::string_view attr;
  Sizes formulas = {};
  ValueId tensor = kNone;
};

// What a node does if it runs graphs of its own: a branch, a loop, a stored model.
class Control {
 public:
  virtual ~Control() = default;
  virtual std::string_view name() const = 0;

  // Consumes `inputs`. Thread-safe.
  virtual absl::StatusOr<Tensors> Run(const Environment& environment,
                                      std::span<Tensor> inputs) const = 0;
};

struct Node {
  // The kernel's name, or the control's.
  std::string_view kind() const { return call != nullptr ? call->kernel().name : control->name(); }

  // Visits each value that must exist first: inputs, feeds, and those that formulas measure.
  void ForEachDependency(absl::FunctionRef<void(ValueId)> visit) const;

  std::string name;  // If empty, errors name only the kind.
  std::shared_ptr<const KernelCall> call = nullptr;
  std::shared_ptr<const Control> control = nullptr;  // Instead of a call.
  absl::InlinedVector<ValueId, 3> inputs = {};       // In the call's flat order.
  std::vector<Feed> feeds = {};
  absl::InlinedVector<ValueId, 1> outputs = {};  // The first ones, if their number is not known.
  std::shared_ptr<const Step> step = nullptr;    // Set if no size is free.
};

// Memory that describes work, charged in lumps so that a small graph costs no visit to an account.
class Bookkeeping {
 public:
  absl::Status Add(int64_t bytes, const AccountPtr& account);

  // Charges the last lump too, for something that is going to be kept.
  absl::Status Settle(const AccountPtr& account);

  int64_t bytes() const { return bytes_; }

 private:
  std::vector<MemoryCharge> charges_;
  int64_t bytes_ = 0;
  int64_t uncharged_ = 0;
};

// How often each kind of rewrite was made, by its name.
using RewriteCounts = std::map<std::string_view, int>;

struct Graph {
  int input_count = 0;  // The inputs are the first values.
  std::deque<ValueInfo> values;
  std::deque<Node> nodes;
  std::vector<int> order;  // The nodes that run, each after those it depends on.
  std::vector<ValueId> outputs;
  RewriteCounts rewrites;
  Bookkeeping bookkeeping;
};

// `status` with `node "logits" (BatchMatMul): ` before its message, or only the kind if the node
// has no name. OK stays OK.
absl::Status InNode(const absl::Status& status, std::string_view name, std::string_view kind);
absl::Status InNode(const absl::Status& status, const Node& node);

// Fails if the graph reads more outputs of a node than the `count` that it has.
absl::Status CheckOutputCount(size_t read, size_t count);

// Of a tensor of numbers, converted as by Cast.
template <class T>
std::vector<T> ElementsAs(const Tensor& tensor) {
  std::vector<T> elements(tensor.num_elements());
  ConvertElements(tensor.dtype(), tensor.data(), kDTypeOf<T>, elements.data(),
                  std::ssize(elements));
  return elements;
}

// A tensor's elements as the items of an attribute.
absl::StatusOr<AttrValue::List> AttrItems(const Tensor& tensor);

}  // namespace tensord
