#include "server/models/model.h"

#include <openssl/sha.h>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "kernels/core/status_macros.h"
#include "proto/graph_file.h"
#include "server/formats/graph_codec.h"
#include "server/formats/onnx/import.h"

namespace tensord {

namespace fs = std::filesystem;

std::string Digest(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return absl::BytesToHexString(digest);
}

bool IsModelName(const fs::path& path) {
  return absl::EndsWithIgnoreCase(path.native(), ".onnx") || GraphFormatOf(path.native());
}

absl::StatusOr<Definition> DecodeModel(const fs::path& path, const Surroundings& surroundings) {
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
