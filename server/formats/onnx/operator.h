#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "server/formats/onnx/op.h"
#include "server/formats/script.h"

// The table of operators, and how a node of one gets into a graph.
namespace tensord::onnx {

inline constexpr std::string_view kStandard = "ai.onnx";
inline constexpr std::string_view kClassical = "ai.onnx.ml";
inline constexpr std::string_view kMicrosoft = "com.microsoft";

// Writes an operator's meaning with kernels. Made from a function that gives a Value or Values.
class Lowering {
 public:
  template <std::invocable<Op&> Function>
  // NOLINTNEXTLINE(google-explicit-constructor): the rows of a table are functions.
  Lowering(Function function) : function_([function](Op& op) { return Values{function(op)}; }) {}

  Values operator()(Op& op) const { return function_(op); }

 private:
  std::function<Values(Op&)> function_;
};

// How a lowering gets its operands.
enum class Operands : uint8_t {
  kWidened,  // 16-bit floats as float32, and its results are narrowed: see Op::Widen.
  kTyped,    // As they are.
  kAny,      // Even if their dtypes and ranks are not known.
};

struct Operator {
  std::string_view name;
  Lowering lower;
  int since = 1;  // Earlier versions meant something else.
  std::string_view domain = kStandard;
  Operands operands = Operands::kWidened;
};

// For an operator whose results' dtypes do not follow from its first float operand.
inline Operator Typed(Operator row, Operands operands = Operands::kTyped) {
  row.operands = operands;
  return row;
}

// In the order of their domains and names.
const std::vector<Operator>& AllOperators();

// The last opset of a domain whose meanings the table has, or 0.
int LatestOpset(std::string_view domain);

// Null if there is none.
const Operator* FindOperator(std::string_view domain, std::string_view name, int64_t version);

// A node that needs to know more than the file tells is lowered when it runs.
Script::Lowering LoweringOf(const Operator& row, Invoked node);

// The kernel of that name, on the first `inputs` inputs.
Lowering Kernel(std::string_view name, size_t inputs = 1);

}  // namespace tensord::onnx
