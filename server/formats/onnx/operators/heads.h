#pragma once

#include <array>
#include <optional>

#include "server/formats/onnx/op.h"

// Attention and rotary embeddings on tensors of [batch, heads, positions, width].
namespace tensord::onnx {

// From and to [batch, positions, heads * width].
Value SplitHeads(Value x, const Size& heads);
Value JoinHeads(Value x);

struct Attending {
  // Each gives the past with the new ones.
  Value keys() const;
  Value values() const;

  // Adds a float mask to the scores, or hides keys where a bool one is false.
  void AddMask(Value more);

  // By the kernel, unless there is a softcap or the dtype is float64.
  Value Result() const;
  // The scores at each stage: scaled, capped, masked, and as probabilities.
  std::array<Value, 4> Scores() const;

  Value query;
  Value key;
  Value value;
  Value past_key = {};
  Value past_value = {};
  Value mask = {};
  bool causal = false;
  std::optional<double> scale = {};
  double softcap = 0;
};

// Turns pairs among the first elements of each head. `cos` and `sin` are [batch, positions, pairs].
Value Rotate(Value x, Value cos, Value sin, bool interleaved);

}  // namespace tensord::onnx
