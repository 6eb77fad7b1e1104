#include "client/cli/invocation.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "client/cli/exit_code.h"
#include "client/cli/tensor_io.h"
#include "client/cpp/read_file.h"
#include "kernels/core/literal.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "proto/graph_file.h"

namespace tensord::cli {
namespace {

using client::Computation;
using client::Named;

absl::StatusOr<Named<std::string>> SplitAssignments(Words words) {
  Named<std::string> assignments;
  absl::flat_hash_set<std::string> names;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return UsageError("expected NAME=VALUE, got %s; a value with spaces needs quotes",
                        Quote(word));
    }
    std::string name = word.substr(0, equals);
    if (!names.insert(name).second) return UsageError("%s is given twice", Quote(name));
    assignments.emplace_back(std::move(name), word.substr(equals + 1));
  }
  return assignments;
}

absl::StatusOr<v1::Graph> LoadGraph(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string bytes, AsUsageError(client::ReadFile(path)));
  const auto graph = ParseGraphFile(bytes, GraphFormatOf(path).value_or(GraphFormat::kJson));
  if (!graph.ok()) return AsUsageError(WithContext(graph.status(), path));
  return graph->Copy();
}

bool Names(const v1::KernelInfo::Input& input, std::string_view name) {
  if (input.arity() != v1::KernelInfo::Input::ARITY_LIST) return name == input.name();
  const std::string prefix = input.name().empty() ? "" : input.name() + ".";
  return name.size() > prefix.size() && name.starts_with(prefix) &&
         std::ranges::all_of(name.substr(prefix.size()), absl::ascii_isdigit);
}

absl::Status UnknownArgument(const v1::KernelInfo& kernel, std::string_view name) {
  std::vector<std::string> names;
  for (const v1::KernelInfo::Input& input : kernel.inputs()) {
    const bool is_list = input.arity() == v1::KernelInfo::Input::ARITY_LIST;
    names.push_back(input.name() + (!is_list ? "" : input.name().empty() ? "0" : ".0"));
  }
  for (const v1::KernelInfo::Attr& attr : kernel.attrs()) names.push_back(attr.name());
  const std::vector<std::string_view> known(names.begin(), names.end());
  return UsageError("%s: %s", kernel.name(), UnknownName("input or attribute", name, known));
}

absl::StatusOr<AttrValue> ParseAttr(const v1::KernelInfo::Attr& attr, const std::string& text) {
  // Text stays text, also where it looks like a number or a list, as the pattern [0-9] does.
  const bool quoted = text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  if (attr.type() == AttrTypeName(AttrType::kString) && !quoted) return AttrValue(text);
  absl::StatusOr<AttrValue> value = ParseAttrValue(text);
  if (!value.ok()) return AsUsageError(WithContext(value.status(), attr.name()));
  return value;
}

absl::StatusOr<Invocation> BindKernel(const v1::KernelInfo& kernel, Named<std::string> arguments) {
  AttrMap attrs;
  Named<std::string> inputs;
  for (std::pair<std::string, std::string>& argument : arguments) {
    const std::string& name = argument.first;
    const auto attr = std::find_if(kernel.attrs().begin(), kernel.attrs().end(),
                                   [&](const auto& declared) { return declared.name() == name; });
    if (attr != kernel.attrs().end()) {
      ASSIGN_OR_RETURN(AttrValue value, ParseAttr(*attr, argument.second));
      attrs.emplace_back(name, std::move(value));
    } else if (std::any_of(kernel.inputs().begin(), kernel.inputs().end(),
                           [&](const auto& input) { return Names(input, name); })) {
      inputs.push_back(std::move(argument));
    } else {
      return UnknownArgument(kernel, name);
    }
  }
  return Invocation{Computation::Kernel(kernel.name(), attrs), std::move(inputs)};
}

}  // namespace

absl::StatusOr<Invocation> ParseInvocation(const client::Client& client,
                                           const client::CallOptions& options, Words words) {
  std::string_view kind = "run";
  if (!words.empty() && (words[0] == "run" || words[0] == "graph" || words[0] == "model")) {
    kind = words[0];
    words = words.subspan(1);
  }
  if (words.empty() || words[0].empty()) {
    return UsageError("name the %s to run", kind == "run" ? "kernel" : kind);
  }
  const std::string& name = words[0];
  ASSIGN_OR_RETURN(Named<std::string> arguments, SplitAssignments(words.subspan(1)));
  if (kind == "model") return Invocation{Computation::Model(name), std::move(arguments)};
  if (kind == "graph") {
    ASSIGN_OR_RETURN(v1::Graph graph, LoadGraph(name));
    return Invocation{Computation::Graph(std::move(graph)), std::move(arguments)};
  }
  ASSIGN_OR_RETURN(const std::vector<v1::KernelInfo> kernels, client.ListKernels(name, options));
  if (kernels.empty()) return NotFound("unknown kernel %s", Quote(name));
  return BindKernel(kernels.front(), std::move(arguments));
}

absl::StatusOr<Named<Tensor>> LoadInputs(const Invocation& invocation) {
  Named<Tensor> tensors;
  for (const auto& [name, text] : invocation.inputs) {
    absl::StatusOr<Tensor> tensor = LoadTensor(name, text);
    if (!tensor.ok()) return Within(name, tensor.status());
    tensors.emplace_back(name, *std::move(tensor));
  }
  return tensors;
}

}  // namespace tensord::cli
