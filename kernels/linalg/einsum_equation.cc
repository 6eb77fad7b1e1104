#include "kernels/linalg/einsum_equation.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "kernels/core/status_macros.h"

namespace tensord::linalg {
namespace {

constexpr int64_t kUnknownSize = -1;

absl::Status CheckLabels(std::string_view labels, std::string_view equation) {
  for (const char& label : labels) {
    if (!absl::ascii_isalnum(label)) {
      return InvalidArgument("equation %s may label axes with letters and digits only, got %s",
                             Quote(equation), Quote({&label, 1}));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EinsumEquation> EinsumEquation::Parse(std::string_view text,
                                                     std::span<const TensorSpec> operands) {
  std::string compact(text);
  std::erase_if(compact, absl::ascii_isspace);
  const size_t arrow = compact.find("->");
  if (arrow == std::string::npos || compact.rfind("->") != arrow) {
    return InvalidArgument("equation must have exactly one \"->\", got %s", Quote(text));
  }
  const std::string left = compact.substr(0, arrow);
  if (const size_t terms = std::ranges::count(left, ',') + 1; terms != operands.size()) {
    return InvalidArgument("equation %s needs %d inputs, got %d", Quote(text), terms,
                           operands.size());
  }

  EinsumEquation equation = {.inputs = absl::StrSplit(left, ','),
                             .output = compact.substr(arrow + 2)};
  equation.sizes.fill(kUnknownSize);
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string& labels = equation.inputs[i];
    RETURN_IF_ERROR(CheckLabels(labels, text));
    if (std::ssize(labels) != operands[i].rank()) {
      return InvalidArgument("input %d must have an axis for each label of %s, got %s", i,
                             Quote(labels), operands[i]);
    }
    for (int axis = 0; axis < operands[i].rank(); ++axis) {
      int64_t& size = equation.sizes[labels[axis]];
      if (size != kUnknownSize && size != operands[i].dim(axis)) {
        return InvalidArgument("label %c has size %d, but axis %d of input %d %s has size %d",
                               labels[axis], size, axis, i, operands[i], operands[i].dim(axis));
      }
      size = operands[i].dim(axis);
    }
  }

  RETURN_IF_ERROR(CheckLabels(equation.output, text));
  for (const char label : equation.output) {
    if (equation.sizes[label] == kUnknownSize) {
      return InvalidArgument("output label %c of equation %s is in no input", label, Quote(text));
    }
    if (std::ranges::count(equation.output, label) > 1) {
      return InvalidArgument("output label %c of equation %s is repeated", label, Quote(text));
    }
  }
  return equation;
}

Dims EinsumEquation::DimsOf(std::string_view labels) const {
  Dims dims;
  for (const char label : labels) dims.push_back(sizes[label]);
  return dims;
}

}  // namespace tensord::linalg
