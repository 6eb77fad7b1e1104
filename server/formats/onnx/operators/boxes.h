#pragma once

#include <cstdint>
#include <optional>

#include "server/engine/ir/builder.h"

// Sequences and optionals, as tensors. A sequence is a tensor of strings, each of which holds one
// item's dtype, shape and elements; an optional is a sequence of at most one item. They have the
// highest rank, with the items on the first axis, which tells them from a graph's own strings.
namespace tensord::onnx {

bool IsSequence(Value value);

Value SequenceOf(Builder& builder, const Values& items);

// The items of a sequence that SequenceOf made in this graph. Using them copies nothing.
std::optional<Values> KnownItems(Value sequence);

// `position` may count from the end. The result has no type unless the items are known.
Value ItemAt(Value sequence, Value position);

// Joins the items on `axis`, which with `stack` is a new one.
Value JoinItems(Value sequence, int64_t axis, bool stack);

}  // namespace tensord::onnx
