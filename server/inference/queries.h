#pragma once

#include <span>

#include "server/doors/query.h"

namespace tensord {

// The methods of service.proto that run no model.
std::span<const Query> InferenceQueries();

}  // namespace tensord
