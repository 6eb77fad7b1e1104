// An elementwise operation: what it is called and takes, and one loop for each type it computes in.

#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "kernels/core/dtype.h"

namespace tensord::elementwise {

inline constexpr int kMaxOperands = 3;

// The most elements that a loop reads from an operand in one step.
inline constexpr size_t kMaxStep = 64;

// Either one element for each result, or one value for all of them, held kMaxStep times.
struct Operand {
  static Operand Elements(const void* data) { return {data, ~size_t{0}}; }
  static Operand Repeated(const void* data) { return {data, 0}; }

  bool is_repeated() const { return index_mask == 0; }

  // The elements of a step that starts at `index`.
  template <class T>
  const T* At(size_t index) const {
    return static_cast<const T*>(data) + (index & index_mask);
  }

  const void* data;
  size_t index_mask;
};

// Computes `count` results, each from its own operands alone. `results` may be an operand's data if
// their elements have one size. Returns false on an integer division by zero.
using LoopFunction = bool (*)(const Operand* operands, void* results, size_t count);

struct Loop {
  LoopFunction function = nullptr;
  DType result = DType::kFloat32;
};

// A number that the caller gives as an attribute, and that loops get as an operand after the
// inputs.
struct Parameter {
  const char* name;
  const char* doc;
  bool is_required;
  double default_value;
};

// Unused places are null, here and in a list of parameters.
using InputNames = std::array<const char*, kMaxOperands>;
inline constexpr InputNames kUnary = {"x"};
inline constexpr InputNames kBinary = {"a", "b"};

inline constexpr DTypeSet kWideFloats = {DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kWideIntegers = {DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kWideReals = kWideFloats | kWideIntegers;

struct OpInfo {
  constexpr int num_inputs() const {
    int count = 0;
    while (count < kMaxOperands && inputs[count] != nullptr) ++count;
    return count;
  }
  constexpr int num_parameters() const {
    return int{parameters[0].name != nullptr} + int{parameters[1].name != nullptr};
  }
  constexpr bool is_fractional() const {
    return types.contains(DType::kFloat32) && !types.contains(DType::kInt32);
  }

  std::string_view name;
  std::string_view doc;
  InputNames inputs = kUnary;

  // Whether the first input is a bool, whatever the type of the others.
  bool has_condition = false;

  std::array<Parameter, 2> parameters = {};

  // Whether the two parameters are a lower and an upper bound.
  bool has_bounds = false;

  // The types that it computes in. Narrower ones are widened, and the results stored back. With
  // floats and no integers here, integers give floats.
  DTypeSet types = kWideFloats;

  // Whether narrower types are refused instead, since they would give other results.
  bool only_these_types = false;

  // Whether an integer 0 as the second operand is an error.
  bool divides = false;

  // How far a float32 result may be from the exact one. 0 if every target gives the same bits.
  int max_ulp = 0;

  // For each float32 element, beyond reading and writing it.
  double nanoseconds = 0;

  // If empty, small numbers for all inputs.
  std::string_view example = "";
};

struct Op {
  const Loop& loop(DType dtype) const { return loops[static_cast<size_t>(dtype)]; }

  OpInfo info;
  std::array<Loop, kAllDTypes.size()> loops;  // With a function for each of `info.types`.
};

// Lists operations with their loops for the best SIMD target, in an order that no target changes.
using OpGroup = std::span<const Op> (*)();

std::span<const Op> ActivationOps();
std::span<const Op> ArithmeticOps();
std::span<const Op> ComplexOps();
std::span<const Op> ExponentialOps();
std::span<const Op> LogicOps();
std::span<const Op> PlainMathOps();
std::span<const Op> TrigonometricOps();

inline constexpr std::array<OpGroup, 7> kOpGroups = {ActivationOps,   ArithmeticOps, ComplexOps,
                                                     ExponentialOps,  LogicOps,      PlainMathOps,
                                                     TrigonometricOps};

}  // namespace tensord::elementwise
