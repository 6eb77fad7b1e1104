#include "server/models/model.h"

#include "absl/strings/match.h"
#include "kernels/core/status_macros.h"
#include "proto/graph_file.h"
#include "server/formats/graph_codec.h"
#include "server/formats/onnx/import.h"
#include "server/formats/table.h"

namespace tensord {

namespace fs = std::filesystem;

bool IsModelName(const fs::path& path) {
  return absl::EndsWithIgnoreCase(path.native(), ".onnx") || GraphFormatOf(path.native());
}

absl::StatusOr<Definition> DecodeModel(const fs::path& path, const Surroundings& surroundings) {
  if (IsTableName(path)) return DecodeTable(path, surroundings);
  const std::optional<GraphFormat> format = GraphFormatOf(path.native());
  if (!format) return onnx::DecodeOnnx(surroundings);
  ASSIGN_OR_RETURN(
      const Received<v1::Graph> proto,
      ParseGraphFile(surroundings.file->bytes(), *format, surroundings.environment.account));
  if (proto->format_version() == 0)
    return InvalidArgument("the file must set format_version to 1 or %d", kGraphFormatVersion);
  return DecodeGraph(*proto, proto.payloads(), {}, surroundings);
}

}  // namespace tensord
