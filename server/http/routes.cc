#include "server/http/routes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace tensord::http {
namespace {

using enum Route::Kind;

constexpr Route kRoutes[] = {
    {"POST", "v2/models/*/infer", kModel, "ModelInfer"},
    {"POST", "v1/kernels/*", kKernel, "Execute"},
    {"GET", "metrics", kMetrics, "Metrics"},
    {"GET", "v2", kWhole, "ServerMetadata"},
    {"GET", "v2/health/live", kProbe, "ServerLive"},
    {"GET", "v2/health/ready", kProbe, "ServerReady"},
    {"GET", "v2/models/stats", kWhole, "ModelStatistics"},
    {"GET", "v2/models/*", kWhole, "ModelMetadata"},
    {"GET", "v2/models/*/ready", kProbe, "ModelReady"},
    {"GET", "v2/models/*/config", kOnlyField, "ModelConfig"},
    {"GET", "v2/models/*/stats", kWhole, "ModelStatistics"},
    {"POST", "v2/repository/index", kOnlyField, "RepositoryIndex"},
    {"POST", "v2/repository/models/*/load", kWhole, "RepositoryModelLoad", "model_name"},
    {"POST", "v2/repository/models/*/unload", kWhole, "RepositoryModelUnload", "model_name"},
    {"GET", "v2/systemsharedmemory/status", kOnlyField, "SystemSharedMemoryStatus"},
    {"GET", "v2/systemsharedmemory/region/*/status", kOnlyField, "SystemSharedMemoryStatus"},
    {"POST", "v2/systemsharedmemory/region/*/register", kWhole, "SystemSharedMemoryRegister"},
    {"POST", "v2/systemsharedmemory/region/*/unregister", kWhole, "SystemSharedMemoryUnregister"},
    {"POST", "v2/systemsharedmemory/unregister", kWhole, "SystemSharedMemoryUnregister"},
    {"GET", "v2/cudasharedmemory/status", kOnlyField, "CudaSharedMemoryStatus"},
    {"POST", "v2/cudasharedmemory/unregister", kWhole, "CudaSharedMemoryUnregister"},
};

std::string Unescape(absl::string_view segment) {
  std::string text;
  for (size_t i = 0; i < segment.size(); ++i) {
    const absl::string_view digits = segment.substr(i + 1, 2);
    const bool is_escape = segment[i] == '%' && digits.size() == 2 &&
                           std::ranges::all_of(digits, absl::ascii_isxdigit);
    text += is_escape ? absl::HexStringToBytes(digits)[0] : segment[i];
    if (is_escape) i += 2;
  }
  return text;
}

}  // namespace

absl::StatusOr<RouteMatch> FindRoute(std::string_view path) {
  RouteMatch match{};
  std::vector<absl::string_view> segments = absl::StrSplit(ToAbsl(path), '/', absl::SkipEmpty());
  if (segments.size() >= 5 && segments[1] == "models" && segments[3] == "versions") {
    match.version = Unescape(segments[4]);
    segments.erase(segments.begin() + 3, segments.begin() + 5);
  }
  for (const Route& route : kRoutes) {
    const std::vector<absl::string_view> pattern = absl::StrSplit(ToAbsl(route.pattern), '/');
    const auto fits = [](absl::string_view given, absl::string_view wanted) {
      return wanted == "*" || given == wanted;
    };
    if (!std::ranges::equal(segments, pattern, fits)) continue;
    const auto star = std::ranges::find(pattern, "*");
    if (star != pattern.end()) match.name = Unescape(segments[star - pattern.begin()]);
    match.route = &route;
    return match;
  }
  return NotFound("there is nothing at %s; a model is called with POST /v2/models/NAME/infer",
                  Quote(path));
}

}  // namespace tensord::http
