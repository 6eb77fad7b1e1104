#pragma once

#include <functional>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/ir/builder.h"

// Nodes for what kernels and formulas cannot express when a graph is built.
namespace tensord {

// The results of `trace`, which runs in each call that has new sizes, or new values in the
// `arguments` at the positions `pinned`. It sees those as constants. An argument may be none.
Values TraceWhenKnown(Builder& builder, Tracer trace, const Values& arguments,
                      const std::set<size_t>& pinned, size_t outputs);

// Code that owns data which is no tensor, such as a hash table, a forest or a function. It must be
// thread-safe, and give outputs of the types that it was added with.
using Procedure =
    std::function<absl::StatusOr<Tensors>(const Environment&, std::span<Tensor> inputs)>;

// `name` must outlive the graph.
Values CallProcedure(Builder& builder, std::string_view name, Procedure procedure,
                     const Values& inputs, const std::vector<Type>& outputs);

}  // namespace tensord
