#include "server/models/layout.h"

#include <optional>
#include <string>

#include "kernels/core/number_text.h"
#include "server/formats/table.h"
#include "server/models/model.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

constexpr char kUsualName[] = "model.onnx";

// Empty if there is none. A broken link counts, so that its error is told.
fs::path FileIn(const fs::path& folder, std::string_view name) {
  fs::path file = folder / (name.empty() ? kUsualName : name);
  std::error_code error;
  // With external data, Triton's model.onnx is a folder.
  if (fs::is_directory(file, error)) file /= kUsualName;
  return fs::exists(fs::symlink_status(file, error)) ? file : fs::path();
}

fs::path FileOfVersion(const fs::path& folder, std::string_view name) {
  if (fs::path file = FileIn(folder, name); !file.empty() || !name.empty()) return file;
  std::error_code ignored;
  std::set<fs::path> files = ChildrenOf(folder, ignored);
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".onnx"; });
  return files.size() == 1 ? *files.begin() : fs::path();
}

}  // namespace

std::set<fs::path> ChildrenOf(const fs::path& folder, std::error_code& error) {
  std::set<fs::path> children;
  for (fs::directory_iterator child(folder, error), end; !error && child != end;
       child.increment(error)) {
    if (!child->path().filename().native().starts_with('.')) children.insert(child->path());
  }
  return children;
}

Layout FindLayout(const fs::path& entry, std::string_view file_name) {
  Layout layout;
  std::error_code error;
  if (!fs::is_directory(entry, error)) {
    if ((IsModelName(entry) || IsTableName(entry)) && fs::exists(fs::symlink_status(entry, error)))
      layout.files[1] = entry;
    return layout;
  }
  for (const fs::path& child : ChildrenOf(entry, error)) {
    const std::optional<int64_t> version = ParseInteger(child.filename().native());
    if (!version || *version < 0 || std::to_string(*version) != child.filename()) continue;
    if (fs::path file = FileOfVersion(child, file_name); !file.empty())
      layout.files[*version] = std::move(file);
  }
  layout.has_version_folders = !layout.files.empty();
  for (const fs::path& folder : {entry, entry / "onnx"}) {
    fs::path file = layout.files.empty() ? FileIn(folder, file_name) : fs::path();
    if (!file.empty()) layout.files[1] = std::move(file);
  }
  return layout;
}

}  // namespace tensord
