#include "client/cli/exit_code.h"

#include <cstdio>

#include "absl/strings/cord.h"

namespace tensord::cli {
namespace {

constexpr char kUsageMark[] = "tensorctl/usage";

enum ExitCode : uint8_t { kSuccess = 0, kRefused = 1, kBadUsage = 2, kNoAnswer = 3 };

bool IsUsageError(const absl::Status& status) { return status.GetPayload(kUsageMark).has_value(); }

}  // namespace

absl::Status AsUsageError(absl::Status status) {
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
}

absl::Status Within(std::string_view context, const absl::Status& status) {
  const absl::Status placed = WithContext(status, context);
  return IsUsageError(status) ? AsUsageError(placed) : placed;
}

int Report(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  std::fflush(stdout);
  if (IsUsageError(status)) {
    absl::FPrintF(stderr, "tensorctl: %s\n", status.message());
    return kBadUsage;
  }
  absl::FPrintF(stderr, "tensorctl: %s: %s\n", absl::StatusCodeToString(status.code()),
                status.message());
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ? kNoAnswer : kRefused;
}

}  // namespace tensord::cli
