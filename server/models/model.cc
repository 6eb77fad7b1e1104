#include "server/models/model.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "kernels/core/status_macros.h"
#include "proto/graph_file.h"
#include "server/formats/graph_codec.h"
#include "server/formats/onnx/import.h"
#include "server/formats/table.h"

namespace tensord {

namespace fs = std::filesystem;

absl::StatusOr<std::string> Digest(std::string_view start, int descriptor, int64_t size) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  EVP_DigestInit(hash.get(), EVP_sha256());
  EVP_DigestUpdate(hash.get(), start.data(), start.size());
  std::vector<std::byte> chunk;
  for (int64_t offset = std::ssize(start); offset < size; offset += std::ssize(chunk)) {
    chunk.resize(std::min<int64_t>(size - offset, 1 << 20));
    RETURN_IF_ERROR(ReadAt(descriptor, offset, chunk));
    EVP_DigestUpdate(hash.get(), chunk.data(), chunk.size());
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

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
