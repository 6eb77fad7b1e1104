#include "server/formats/onnx/import.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "grpcpp/support/byte_buffer.h"
#include "kernels/core/status.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "proto/wire.h"
#include "server/formats/onnx/data_types.h"
#include "server/formats/onnx/graph_reader.h"

namespace tensord::onnx {
namespace {

absl::StatusOr<Received<file::Model>> Parse(std::string_view bytes, const AccountPtr& account) {
  if (bytes.empty()) return InvalidArgument("the file is empty");
  const grpc::Slice slice(bytes.data(), bytes.size(), grpc::Slice::STATIC_SLICE);
  auto model = Received<file::Model>::Parse(grpc::ByteBuffer(&slice, 1), account);
  // Opsets come after the graph, so a file that ends between two fields lacks them.
  if (model.ok() ? (*model)->has_graph() && !(*model)->opsets().empty()
                 : !absl::IsInvalidArgument(model.status())) {
    return model;
  }
  constexpr char kIrVersionTag = 0x08;
  if (bytes[0] != kIrVersionTag)
    return InvalidArgument("it is not an ONNX file: it starts with %s", Quote(bytes.substr(0, 16)));
  return InvalidArgument(
      "the file is cut short or damaged, as when it is half copied (%s)",
      model.ok() ? "it has no graph or no opset" : ToStd(model.status().message()));
}

absl::StatusOr<Parameter> ParameterOf(const file::Declaration& declared) {
  Parameter parameter = {.name = declared.name()};
  if (!IsUtf8(parameter.name)) return InvalidArgument("its name is not UTF-8");
  if (declared.type().kind_case() == file::Type::KIND_NOT_SET) return parameter;
  if (!declared.type().has_tensor())
    return InvalidArgument("it must be a tensor, and not a sequence, a map or an optional");
  const file::Type::OfTensor& type = declared.type().tensor();
  if (type.data_type() != 0) {
    ASSIGN_OR_RETURN(parameter.dtype, DTypeOf(type.data_type()));
  }
  if (!type.has_shape()) return parameter;
  if (type.shape().axes_size() > kMaxRank) {
    return InvalidArgument("its rank must be at most %d, but is %d", kMaxRank,
                           type.shape().axes_size());
  }
  parameter.axes.emplace();
  for (const file::Type::Axis& axis : type.shape().axes()) {
    // Converters write these for any free size.
    const bool is_name =
        axis.name() != "?" && axis.name() != "None" && axis.name() != "-1" && IsUtf8(axis.name());
    parameter.axes->push_back(
        {axis.has_size() && axis.size() >= 0 ? axis.size() : -1, is_name ? axis.name() : ""});
  }
  return parameter;
}

absl::Status Declare(const file::Graph& graph, Definition& definition) {
  for (const file::Declaration* input : FreeInputs(graph)) {
    absl::StatusOr<Parameter> parameter = ParameterOf(*input);
    RETURN_IF_ERROR(About(parameter.status(), "input", input->name()));
    definition.inputs.push_back(*std::move(parameter));
  }
  absl::flat_hash_set<std::string_view> names;
  for (file::Declaration output : graph.outputs()) {
    // A ZipMap gives its probabilities.
    if (output.type().sequence().element().has_map()) output.clear_type();
    absl::StatusOr<Parameter> parameter = ParameterOf(output);
    RETURN_IF_ERROR(About(parameter.status(), "output", output.name()));
    definition.declared_outputs.push_back(*std::move(parameter));
    definition.outputs.push_back(output.name());
  }
  for (const std::string& name : definition.outputs) {
    if (!names.insert(name).second)
      return InvalidArgument("output %s is listed twice", Quote(name));
  }
  return names.empty() ? InvalidArgument("the graph has no outputs") : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Definition> DecodeOnnx(const Surroundings& surroundings) {
  ASSIGN_OR_RETURN(const Received<file::Model> model,
                   Parse(surroundings.file->bytes(), surroundings.environment.account));
  Definition definition;
  ASSIGN_OR_RETURN(definition.trace, ReadGraph(*model, model.payloads(), surroundings));
  RETURN_IF_ERROR(Declare(model->graph(), definition));
  return definition;
}

}  // namespace tensord::onnx
