#include "server/formats/onnx/operators/boxes.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/kernel_call.h"
#include "kernels/core/status.h"
#include "kernels/core/status_macros.h"
#include "server/engine/deferred.h"
#include "server/formats/onnx/expressions.h"

namespace tensord::onnx {
namespace {

constexpr std::string_view kBox = "sequence";

// A box is a list of int64 (the dtype, the rank, the sizes) and then the elements. Each string
// among those comes after its length.
void Append(int64_t number, std::string& box) {
  box.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

std::string Box(const Tensor& item) {
  std::string box;
  Append(static_cast<int64_t>(item.dtype()), box);
  Append(item.rank(), box);
  for (const int64_t size : item.spec().dims()) Append(size, box);
  if (item.dtype() != DType::kString) return box.append(item.data<char>(), item.bytes());
  for (const StringElement text : item.values<StringElement>()) {
    Append(std::ssize(text), box);
    box += text;
  }
  return box;
}

// A model can forge a box, so nothing in it is trusted.
absl::StatusOr<Tensor> Unbox(std::string_view box, const AccountPtr& account) {
  absl::Status forged = InvalidArgument("the input must be a sequence");
  const auto take = [&box] {
    int64_t number = -1;
    if (box.size() >= sizeof(number))
      box.remove_prefix(box.copy(reinterpret_cast<char*>(&number), sizeof(number)));
    return number;
  };
  const auto dtype = static_cast<uint64_t>(take());
  const auto rank = static_cast<uint64_t>(take());
  if (dtype >= kAllDTypes.size() || rank > kMaxRank) return forged;
  Dims dims(rank);
  std::ranges::generate(dims, take);
  const TensorSpec spec = {kAllDTypes[dtype], dims};
  RETURN_IF_ERROR(CheckShape(spec.shape));
  if (spec.dtype != DType::kString) {
    if (spec.bytes() != std::ssize(box) ||
        (spec.dtype == DType::kBool &&
         box.find_first_not_of(std::string_view("\0\1", 2)) != std::string_view::npos))
      return forged;
    return Tensor::CopyBytes(spec, std::as_bytes(std::span(box)), account);
  }
  ASSIGN_OR_RETURN(Tensor item, Tensor::Allocate(spec, account));
  for (StringElement& text : item.mutable_values<StringElement>()) {
    const auto length = static_cast<uint64_t>(take());
    if (length > box.size()) return forged;
    text = std::exchange(box, box.substr(length)).substr(0, length);
  }
  RETURN_IF_ERROR(item.OwnStrings(account));
  return item;
}

absl::StatusOr<Tensors> BoxAll(const Environment& environment, std::span<Tensor> items) {
  std::vector<std::string> boxes;
  Bookkeeping copies;
  for (const Tensor& item : items) {
    RETURN_IF_ERROR(copies.Add(std::ssize(boxes.emplace_back(Box(item))), environment.account));
    RETURN_IF_ERROR(environment.Checkpoint());
  }
  Dims dims(kMaxRank, 1);
  dims[0] = std::ssize(items);
  ASSIGN_OR_RETURN(
      Tensor sequence,
      Tensor::Copy<StringElement>(dims, std::vector<StringElement>(boxes.begin(), boxes.end()),
                                  environment.account));
  return Tensors{std::move(sequence)};
}

absl::StatusOr<Tensors> UnboxAll(const Environment& environment, std::span<Tensor> boxes) {
  if (boxes[0].dtype() != DType::kString)
    return InvalidArgument("the input must be a sequence, but is %s", boxes[0].spec());
  Tensors items;
  for (const StringElement box : boxes[0].values<StringElement>()) {
    ASSIGN_OR_RETURN(items.emplace_back(), Unbox(box, environment.account));
    RETURN_IF_ERROR(environment.Checkpoint());
  }
  return items;
}

}  // namespace

bool IsSequence(Value value) { return value.dtype() == DType::kString && value.rank() == kMaxRank; }

Value SequenceOf(Builder& builder, const Values& items) {
  return CallProcedure(
      builder, kBox, BoxAll, items,
      {SymbolicSpec{DType::kString, Join({{std::ssize(items)}, Sizes(kMaxRank - 1, 1)})}})[0];
}

std::optional<Values> KnownItems(Value sequence) {
  if (!sequence.IsMadeBy(kBox)) return std::nullopt;
  return sequence.inputs();
}

Value ItemAt(Value sequence, Value position) {
  position = FromStart(AsScalar(position), Integer(sequence.builder(), sequence.dim(0)));
  const std::optional<Values> items = KnownItems(sequence);
  const double place = position.number().value_or(-1);
  if (items && place >= 0 && place < static_cast<double>(items->size()))
    return (*items)[static_cast<size_t>(place)];
  return CallProcedure(sequence.builder(), "item", UnboxAll,
                       {AsScalar(Gather(sequence, position, 0))}, {Type()})[0];
}

Value JoinItems(Value sequence, int64_t axis, bool stack) {
  const std::optional<Values> items = KnownItems(sequence);
  if (items && !items->empty()) return stack ? Stack(*items, axis) : Concat(*items, axis);
  const auto join = [=, options = sequence.builder().options()](
                        const Environment& environment,
                        std::span<Tensor> boxes) -> absl::StatusOr<Tensors> {
    ASSIGN_OR_RETURN(const Tensors parts, UnboxAll(environment, boxes));
    if (parts.empty()) return InvalidArgument("the sequence is empty");
    Graph graph;
    Builder builder(graph, options, environment);
    Values constants;
    for (const Tensor& part : parts) constants.push_back(builder.Constant(part));
    const Value joined = stack ? Stack(constants, axis) : Concat(constants, axis);
    RETURN_IF_ERROR(builder.status());
    return joined.constant() != nullptr ? Tensors{*joined.constant()}
                                        : builder.Evaluate(*joined.producer());
  };
  return CallProcedure(sequence.builder(), "ConcatFromSequence", join, {sequence}, {Type()})[0];
}

}  // namespace tensord::onnx
