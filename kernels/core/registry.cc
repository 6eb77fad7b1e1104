#include "kernels/core/registry.h"

#include <algorithm>
#include <utility>

#include "kernels/core/spelling.h"

namespace tensord {

Registry::Registry(std::vector<Kernel> kernels) : kernels_(std::move(kernels)) {
  std::ranges::sort(kernels_, {}, &Kernel::name);
}

absl::StatusOr<const Kernel*> Registry::Find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(kernels_, name, {}, &Kernel::name);
  if (found != kernels_.end() && found->name == name) return &*found;
  std::vector<std::string_view> names(kernels_.size());
  std::ranges::transform(kernels_, names.begin(), &Kernel::name);
  return absl::NotFoundError(UnknownName("kernel", name, names));
}

}  // namespace tensord
