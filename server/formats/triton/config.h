// Triton's config.pbtxt.

#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "kernels/core/status.h"
#include "server/formats/triton/model_config.pb.h"

namespace tensord::triton {

inline constexpr char kConfigFile[] = "config.pbtxt";
inline constexpr char kPlatform[] = "onnxruntime_onnx";
inline constexpr char kBackend[] = "onnxruntime";

// The bytes of a file that a configuration names, by its path from the model's folder.
using ReadFile = std::function<absl::StatusOr<std::string>(const std::string& path)>;

// Fails on a setting that would change results, and that tensord lacks.
absl::StatusOr<inference::ModelConfig> ParseConfig(std::string_view text,
                                                   std::string_view model_name);

// Those to serve, of the versions that are `present`.
std::set<int64_t> ChooseVersions(const inference::ModelVersionPolicy& policy,
                                 std::set<int64_t> present);

}  // namespace tensord::triton
