// Where the files of a model lie.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string_view>
#include <system_error>

namespace tensord {

// Without the hidden ones.
std::set<std::filesystem::path> ChildrenOf(const std::filesystem::path& folder,
                                           std::error_code& error);

struct Layout {
  std::map<int64_t, std::filesystem::path> files;  // By version. Empty if the entry is no model.
  bool has_version_folders = false;                // Else there is only version 1.
};

// Of an entry of a models directory: a model's file, or a folder as Triton or Hugging Face lays it
// out. In a folder the model is `file_name`, or if that is empty model.onnx or a version's only
// .onnx file.
Layout FindLayout(const std::filesystem::path& entry, std::string_view file_name);

}  // namespace tensord
