// What a path stands for.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/core/status.h"

namespace tensord::http {

struct Route {
  enum class Kind : uint8_t {
    kModel,
    kKernel,
    kMetrics,

    // Queries, by what of their response is the body.
    kWhole,
    kOnlyField,
    kProbe,  // The whole, with status 400 if its only field is false.
  };

  std::string_view verb;
  std::string_view pattern;  // A "*" stands for a name.
  Kind kind;
  std::string_view method;               // As gRPC and the metrics have it.
  std::string_view name_field = "name";  // Of the query's request.
};

struct RouteMatch {
  const Route* route;
  std::string name;
  std::string version;
};

// Whatever the verb is.
absl::StatusOr<RouteMatch> FindRoute(std::string_view path);

}  // namespace tensord::http
