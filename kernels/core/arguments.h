// How a kernel declares its inputs and outputs, and how it finds them in a call.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "kernels/core/dtype.h"

namespace tensord {

// What is done to an input before the kernel sees it, in plan and in run alike.
enum class Role : uint8_t {
  kData,    // Nothing.
  kNumber,  // A call's kNumber inputs are promoted to one type and widened: see Arithmetic.
  kIndex,   // Converted to int64.
};

enum class Arity : uint8_t {
  kRequired,
  kOptional,
  kList,  // One or more, given as "name.0", "name.1", ..., or as "0", "1", ... if the name is
          // empty.
};

// Whether an input's values can decide the shape of an output, or make the call fail.
enum class ValuesMatter : uint8_t { kNever, kAlways, kForIntegers };

struct Input {
  std::string_view name;
  DTypeSet dtypes = kAnyDType;  // What a caller may give.
  Role role = Role::kData;
  Arity arity = Arity::kRequired;
  ValuesMatter values_matter = ValuesMatter::kNever;
};

inline Input NumberInput(std::string_view name, DTypeSet dtypes, Arity arity = Arity::kRequired) {
  return {.name = name, .dtypes = dtypes, .role = Role::kNumber, .arity = arity};
}

inline Input IndexInput(std::string_view name, Arity arity = Arity::kRequired) {
  return {name, kIndexTypes, Role::kIndex, arity, ValuesMatter::kAlways};
}

struct Output {
  std::string_view name;

  // False for indices and counts, which keep their type even if the kernel computed in it.
  bool stored_back = true;
};

// A call's tensors lie in one flat list, in the order of the declaration. Those of declared input
// `i` are at [layout[i], layout[i + 1]).
using InputLayout = absl::InlinedVector<int, 6>;

// A call's tensors, or their specs, by the position of their input in the declaration.
template <class T>
class Arguments {
 public:
  Arguments(std::span<const T> flat, const InputLayout& layout) : flat_(flat), layout_(layout) {}

  const T& input(int position) const { return flat_[layout_[position]]; }

  // Null if the caller left it out.
  const T* optional_input(int position) const {
    return list(position).empty() ? nullptr : &input(position);
  }

  std::span<const T> list(int position) const {
    return flat_.subspan(layout_[position], layout_[position + 1] - layout_[position]);
  }

  std::span<const T> flat_inputs() const { return flat_; }

 private:
  std::span<const T> flat_;
  const InputLayout& layout_;
};

}  // namespace tensord
