#include "server/engine/ir/graph.h"

#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

template <class T>
AttrValue::List ItemsAs(const Tensor& tensor) {
  const std::vector<T> numbers = ElementsAs<T>(tensor);
  return {numbers.begin(), numbers.end()};
}

}  // namespace

void Node::ForEachDependency(absl::FunctionRef<void(ValueId)> visit) const {
  for (const ValueId input : inputs) visit(input);
  for (const Feed& feed : feeds) {
    if (feed.tensor != kNone) visit(feed.tensor);
    for (const Size& formula : feed.formulas) {
      formula.ForEachSymbol([&](int64_t id) { visit(ValueOfSymbol(id)); });
    }
  }
}

absl::Status Bookkeeping::Add(int64_t bytes, const AccountPtr& account) {
  constexpr int64_t kLump = 64 << 10;
  bytes_ += bytes;
  uncharged_ += bytes;
  return uncharged_ < kLump ? absl::OkStatus() : Settle(account);
}

absl::Status Bookkeeping::Settle(const AccountPtr& account) {
  absl::StatusOr<MemoryCharge> charge = MemoryCharge::Make(account, uncharged_);
  if (!charge.ok()) return WithContext(charge.status(), "planning the graph");
  charges_.push_back(*std::move(charge));
  uncharged_ = 0;
  return absl::OkStatus();
}

absl::Status InNode(const absl::Status& status, std::string_view name, std::string_view kind) {
  if (status.ok() || kind.empty()) return status;
  if (name.empty()) return WithContext(status, kind);
  return WithContext(status, absl::StrFormat("node %s (%s)", Quote(name), kind));
}

absl::Status InNode(const absl::Status& status, const Node& node) {
  return InNode(status, node.name, node.kind());
}

absl::Status CheckOutputCount(size_t read, size_t count) {
  if (read <= count) return absl::OkStatus();
  return InvalidArgument("output position %d is out of range [0, %d)", read - 1, count);
}

absl::StatusOr<AttrValue::List> AttrItems(const Tensor& tensor) {
  if (!kReals.contains(tensor.dtype()) || tensor.num_elements() > kMaxTensorsPerCall) {
    return InvalidArgument("an attribute takes at most %d real numbers, but the tensor is %s",
                           kMaxTensorsPerCall, tensor.spec());
  }
  return kFloats.contains(tensor.dtype()) ? ItemsAs<double>(tensor) : ItemsAs<int64_t>(tensor);
}

}  // namespace tensord
