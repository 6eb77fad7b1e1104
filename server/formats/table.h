// Files of tensors, as models that have no inputs.

#pragma once

#include <cstdint>
#include <filesystem>

#include "server/formats/surroundings.h"

namespace tensord {

// All that Surroundings::file need hold. The tensors are taken as weights.
inline constexpr int64_t kMaxTableHeaderBytes = 2 << 20;

// Whether it ends in .npy or .safetensors.
bool IsTableName(const std::filesystem::path& path);

// The outputs are a .npy file's "table", or the tensors of a .safetensors file, sorted by name.
absl::StatusOr<Definition> DecodeTable(const std::filesystem::path& path,
                                       const Surroundings& surroundings);

}  // namespace tensord
