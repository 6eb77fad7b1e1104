// Early returns on errors. Include this from source files only: the names are not prefixed.

#pragma once

#include <utility>

#include "kernels/core/status.h"

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

// `target` is a variable, or the declaration of one.
#define ASSIGN_OR_RETURN(target, ...) \
  TENSORD_ASSIGN_OR_LEAVE(return, TENSORD_JOIN(result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and declarations.
#define TENSORD_ASSIGN_OR_LEAVE(leave, result, target, ...) \
  auto result = (__VA_ARGS__);                              \
  if (!result.ok()) leave std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define TENSORD_JOIN(a, b) TENSORD_JOIN_EXPANDED(a, b)
#define TENSORD_JOIN_EXPANDED(a, b) a##b
