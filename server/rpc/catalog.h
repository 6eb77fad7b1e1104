#pragma once

#include <span>

#include "server/doors/query.h"

namespace tensord {

// The methods of tensord.v1.Compute that describe the server.
std::span<const Query> ComputeQueries();

}  // namespace tensord
