#pragma once

#include <vector>

#include "server/formats/onnx/op.h"

// Reading between the elements of an axis.
namespace tensord::onnx {

// One of the elements that a place is made from.
struct Tap {
  Value position;  // As a whole float, which may lie outside the axis.
  Value weight;
};

struct Filter {
  bool cubic = false;
  double cubic_a = -0.75;
  double stretch = 1;  // Above 1, it averages over more elements.
};

// For each of the `places`, which are floats.
std::vector<Tap> TapsAround(Value places, const Filter& filter);

}  // namespace tensord::onnx
