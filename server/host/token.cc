#include "server/host/token.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord {
namespace {

// gRPC allows 8 KiB for all of a call's headers.
constexpr std::streamsize kMaxFileBytes = 4096;

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  const auto unusable = [&](std::string_view reason) {
    return InvalidArgument("--token_file: %s: %s", path, reason);
  };
  // A pipe could not be read again, and might block a call.
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    return unusable(error ? error.message() : "not a file");
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) return unusable(std::strerror(errno));
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), kMaxFileBytes + 1);
  if (file.gcount() > kMaxFileBytes) {
    return unusable(absl::StrCat("the file is longer than ", kMaxFileBytes, " bytes"));
  }
  text.resize(file.gcount());

  const absl::StatusOr<std::string_view> content = SkipByteOrderMark(text);
  if (!content.ok()) return unusable(ToStd(content.status().message()));
  const absl::string_view token = absl::StripAsciiWhitespace(ToAbsl(*content));
  if (token.empty()) return unusable("the file is empty");
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return unusable("a token must be one line of printable ASCII with no spaces");
  }
  return std::string(token);
}

}  // namespace

absl::StatusOr<std::unique_ptr<BearerToken>> BearerToken::Load(const std::string& path,
                                                               std::chrono::milliseconds refresh) {
  ASSIGN_OR_RETURN(const std::string token, ReadToken(path));
  return std::unique_ptr<BearerToken>(new BearerToken(path, refresh, token));
}

BearerToken::BearerToken(std::string path, std::chrono::milliseconds refresh,
                         std::string_view token)
    : path_(std::move(path)),
      refresh_(refresh),
      digest_(Hash(token)),
      read_at_(std::chrono::steady_clock::now()) {}

absl::Status BearerToken::Check(std::string_view authorization) {
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header = ToAbsl(authorization);
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs a token: send the header \"authorization: Bearer TOKEN\"");
  }
  // Digests have one length, so the comparison hides the token's too.
  const absl::string_view token = absl::StripAsciiWhitespace(header.substr(kScheme.size()));
  const Digest presented = Hash(ToStd(token));
  const Digest expected = CurrentDigest();
  if (CRYPTO_memcmp(presented.data(), expected.data(), expected.size()) != 0) {
    return absl::UnauthenticatedError("the bearer token is wrong");
  }
  return absl::OkStatus();
}

BearerToken::Digest BearerToken::Hash(std::string_view token) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

BearerToken::Digest BearerToken::CurrentDigest() {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now - read_at_ >= refresh_) {
    read_at_ = now;
    Reload();
  }
  return digest_;
}

void BearerToken::Reload() {
  const absl::StatusOr<std::string> token = ReadToken(path_);
  if (token.ok()) {
    const Digest previous = std::exchange(digest_, Hash(*token));
    if (previous != digest_) spdlog::info("read a new token from {}", path_);
  } else if (file_usable_) {
    spdlog::warn("{}; keeping the last token", std::string(token.status().message()));
  }
  file_usable_ = token.ok();
}

}  // namespace tensord
