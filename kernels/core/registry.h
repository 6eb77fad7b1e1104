#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/core/status.h"

namespace tensord {

// Kernels by name. Immutable.
class Registry {
 public:
  explicit Registry(std::vector<Kernel> kernels);

  // NOT_FOUND suggests the nearest name.
  absl::StatusOr<const Kernel*> Find(std::string_view name) const;

  // Sorted by name.
  std::span<const Kernel> kernels() const { return kernels_; }

 private:
  std::vector<Kernel> kernels_;
};

}  // namespace tensord
