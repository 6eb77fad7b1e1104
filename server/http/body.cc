#include "server/http/body.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "kernels/core/mapped_pages.h"
#include "kernels/core/number_text.h"
#include "kernels/core/status_macros.h"

namespace tensord::http {
namespace {

// What zlib takes and gives between two checks for cancellation.
constexpr size_t kStepBytes = 64 << 10;

// Added to zlib's window bits.
constexpr int kWriteGzip = 16;
constexpr int kReadEither = 32;

// Takes the next step's input from `rest`, once zlib has used up the last.
void Refill(z_stream& stream, std::string_view& rest) {
  if (stream.avail_in > 0) return;
  stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
  stream.avail_in = std::min(rest.size(), kStepBytes);
  rest.remove_prefix(stream.avail_in);
}

// Leaves the step's output in `output`.
int Step(int (*code)(z_streamp, int), z_stream& stream, int flush, std::string& output) {
  output.resize(kStepBytes);
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = kStepBytes;
  const int result = code(&stream, flush);
  output.resize(kStepBytes - stream.avail_out);
  return result;
}

}  // namespace

absl::Status Body::Reserve(int64_t bytes) {
  if (bytes > limit_) {
    return ResourceExhausted("the request's body takes more than %s, which is the limit",
                             FormatBytes(limit_));
  }
  if (bytes <= capacity()) return absl::OkStatus();
  const GradualFilling gradual;
  ASSIGN_OR_RETURN(BufferPtr larger,
                   Buffer::Allocate(std::clamp(2 * capacity(), bytes, limit_), account_));
  if (size_ > 0) std::memcpy(larger->data(), buffer_->data(), size_);
  buffer_ = std::move(larger);
  return absl::OkStatus();
}

absl::Status Body::Append(std::string_view part) {
  if (part.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(Reserve(size_ + std::ssize(part)));
  std::memcpy(buffer_->data() + size_, part.data(), part.size());
  size_ += std::ssize(part);
  return absl::OkStatus();
}

std::string_view Body::bytes() const {
  return size_ == 0 ? "" : std::string_view(buffer_->as<char>(), size_);
}

absl::StatusOr<Body> Body::Inflate(const Environment& environment) const {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kReadEither) != Z_OK)
    return Unavailable("zlib has no memory");
  const absl::Cleanup end = [&stream] { inflateEnd(&stream); };
  Body inflated(account_, limit_);
  std::string_view rest = bytes();
  std::string output;
  while (true) {
    RETURN_IF_ERROR(environment.Checkpoint());
    Refill(stream, rest);
    const int result = Step(inflate, stream, Z_NO_FLUSH, output);
    if (result != Z_OK && result != Z_STREAM_END) {
      return InvalidArgument("the body is not as its Content-Encoding says: %s",
                             stream.msg != nullptr ? stream.msg : "it is cut short");
    }
    RETURN_IF_ERROR(WithContext(inflated.Append(output), "once inflated"));
    if (result != Z_STREAM_END) continue;
    if (stream.avail_in == 0 && rest.empty()) return inflated;
    inflateReset(&stream);  // A gzip file may have several members.
  }
}

absl::StatusOr<Coding> ContentCoding(std::string_view header) {
  const std::string name = absl::AsciiStrToLower(ToAbsl(header));
  if (name.empty() || name == "identity") return Coding::kIdentity;
  if (name == "gzip") return Coding::kGzip;
  if (name == "deflate") return Coding::kDeflate;
  return InvalidArgument("Content-Encoding must be gzip or deflate, got %s", Quote(header));
}

Coding AcceptedCoding(std::string_view header) {
  Coding best = Coding::kIdentity;
  double best_weight = 0;
  const std::string choices = absl::StrReplaceAll(ToAbsl(header), {{" ", ""}});
  for (const absl::string_view choice : absl::StrSplit(choices, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(choice, ";q=");
    const absl::StatusOr<Coding> coding = ContentCoding(parts.first);
    const double weight = ParseDouble(parts.second).value_or(1);
    if (coding.ok() && weight > best_weight)
      std::tie(best, best_weight) = std::pair(*coding, weight);
  }
  return best;
}

absl::Status SettleText(Response& response, const AccountPtr& account) {
  if (response.text.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(Tensor piece,
                   Tensor::CopyBytes({DType::kUint8, {std::ssize(response.text)}},
                                     std::as_bytes(std::span(response.text)), account));
  response.pieces.push_back(std::move(piece));
  response.text.clear();
  return absl::OkStatus();
}

absl::Status Compress(Response& response, Coding coding, const Environment& environment) {
  constexpr int kMemoryLevel = 8;  // zlib's default.
  RETURN_IF_ERROR(SettleText(response, environment.account));
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED,
                   MAX_WBITS + (coding == Coding::kGzip ? kWriteGzip : 0), kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return Unavailable("zlib has no memory");
  }
  const absl::Cleanup end = [&stream] { deflateEnd(&stream); };
  for (Tensor& piece : std::exchange(response.pieces, {})) {
    for (std::string_view rest(piece.data<char>(), piece.bytes());
         !rest.empty() || stream.avail_in > 0;) {
      RETURN_IF_ERROR(environment.Checkpoint());
      Refill(stream, rest);
      Step(deflate, stream, Z_NO_FLUSH, response.text);
      RETURN_IF_ERROR(SettleText(response, environment.account));
    }
    piece = Tensor();
  }
  while (Step(deflate, stream, Z_FINISH, response.text) == Z_OK) {
    RETURN_IF_ERROR(SettleText(response, environment.account));
  }
  response.headers.emplace_back("Content-Encoding", coding == Coding::kGzip ? "gzip" : "deflate");
  return absl::OkStatus();
}

}  // namespace tensord::http
