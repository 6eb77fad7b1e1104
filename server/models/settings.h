// NAME.settings, beside a model file NAME.EXTENSION: lines of `key = value`, and comments after
// "#".

#pragma once

#include <string_view>

#include "server/engine/ir/builder.h"

namespace tensord {

inline constexpr char kSettingsExtension[] = ".settings";

absl::Status ApplySettings(std::string_view text, CompileOptions& options);

}  // namespace tensord
