// The declaration of a kernel. Checks, docs, fusion, tests and benchmarks all come from it.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/arguments.h"
#include "kernels/core/attrs.h"
#include "kernels/core/run_context.h"
#include "kernels/core/shape.h"
#include "kernels/core/status.h"
#include "kernels/core/thread_pool.h"

namespace tensord {

class ElementwiseOp;
class SharedPass;
class SymbolicCall;
struct Inferred;

// The most inputs, and the most outputs, of one call.
inline constexpr int kMaxTensorsPerCall = 1 << 16;

// What a plan is made from. Names, arities, dtypes and attributes agree with the declaration.
class CallSpec : public Arguments<TensorSpec> {
 public:
  CallSpec(std::span<const TensorSpec> flat, const InputLayout& layout, const Attrs& attrs)
      : Arguments(flat, layout), attrs_(attrs) {}

  const Attrs& attrs() const { return attrs_; }

 private:
  const Attrs& attrs_;
};

// How to compute one call. It copies what it needs from the CallSpec, and may be kept and run many
// times, from several threads at once.
struct Plan {
  // A plan whose one output shares the buffer of the first input.
  static Plan View(TensorSpec output);

  // Their shapes go through CheckShape afterwards, so saturated sizes may be put here. With
  // Kernel::data_dependent_shape only the dtypes count.
  absl::InlinedVector<TensorSpec, 1> outputs;

  Nanoseconds cost = 0;

  // Writes every element of the outputs. Fails only for wrong data, cancellation or memory. Not
  // called if all outputs are known to be empty, unless an input's values matter.
  std::function<absl::Status(RunContext&)> run = nullptr;

  // What `run` takes from the context beyond its outputs, at most, where the plan can tell: once,
  // and for each worker. It is reserved beforehand; a run that needs more may be refused.
  int64_t scratch_bytes = 0;
  int64_t scratch_bytes_per_worker = 0;

  // Flat positions of inputs that the first output may overwrite, if the two have as many bytes and
  // nobody else needs the input.
  absl::InlinedVector<int, 2> in_place = {};

  // Set if this call can be fused with its elementwise neighbours. Such a call cannot fail on data.
  std::shared_ptr<const ElementwiseOp> elementwise = nullptr;

  // Set if the one output is a copy of the first input's bytes from this offset on. Inside a graph
  // it may then be read where it lies.
  std::optional<int64_t> part_at = std::nullopt;

  // Set if much of the time goes to reading constant weights, which several calls can do together.
  std::shared_ptr<const SharedPass> shared_pass = nullptr;

  // Multiplications and additions, for a kernel that is bound by those and not by its bytes.
  double operations = 0;
};

// The type that a kernel computes in, from the type T that its Role::kNumber inputs promote to.
// Outputs that it plans in that type are converted back for the caller.
enum class Arithmetic : uint8_t {
  kExact,         // In Widen(T); results are T. For Max and TopK.
  kAccumulating,  // The same, but results from bools and narrow integers stay int32. For Sum.
  kFractional,    // In Widen(Fractional(T)); results are Fractional(T). For Mean and Conv2D.
};

struct Kernel {
  std::string_view name;
  std::string_view doc;
  std::vector<Input> inputs = {};
  std::vector<Output> outputs = {{"y"}};  // Empty for any number, named "0", "1", ...
  std::vector<Attr> attrs = {};
  Arithmetic arithmetic = Arithmetic::kExact;

  // If set, `run` makes every output with RunContext::AllocateOutput.
  bool data_dependent_shape = false;

  // A small valid call, with no spaces inside a value: "x=[[1,2],[3,4]] axis=0". See literal.h.
  std::string_view example;

  // Does all the checking that dtypes, shapes and attributes allow. Its errors name the argument,
  // the rule and the value; the caller adds the kernel's name.
  std::function<absl::StatusOr<Plan>(const CallSpec&)> plan;

  // The outputs for sizes that are still formulas: see shape_rule.h.
  std::function<Inferred(const SymbolicCall&)> shapes = nullptr;

  // The attributes that `shapes` reads as formulas, or not at all. A tensor may give any numeric
  // attribute, but only with one of these does the rule still apply.
  std::vector<std::string_view> size_attrs = {};

  // Whether the inputs broadcast, and each result depends only on their elements at its own place.
  bool pointwise = false;

  // Whether equal calls may give different results.
  bool random = false;

  std::string_view family = "";  // Filled in when the family is registered.
};

}  // namespace tensord
