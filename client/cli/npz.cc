#include "client/cli/npz.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/strings/strip.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "proto/file.h"
#include "proto/npy.h"

namespace tensord::cli {

absl::StatusOr<Tensor> ReadNpz(std::string_view archive, std::string_view name) {
  zip_source_t* const source = zip_source_buffer_create(archive.data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (zip == nullptr) {
    zip_source_free(source);
    return InvalidArgument("the .npz archive is damaged or cut short");
  }
  std::vector<std::string_view> names(zip_get_num_entries(zip.get(), 0));
  for (size_t i = 0; i < names.size(); ++i)
    names[i] = ToStd(absl::StripSuffix(zip_get_name(zip.get(), i, ZIP_FL_ENC_RAW), ".npy"));
  const size_t index = names.size() == 1 ? 0 : std::ranges::find(names, name) - names.begin();
  if (index == names.size()) return absl::InvalidArgumentError(UnknownName("array", name, names));

  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
      zip_fopen_index(zip.get(), index, 0), zip_fclose);
  if (entry == nullptr) return InvalidArgument("%s", zip_strerror(zip.get()));
  const auto read = [](void* from, char* to, size_t size) -> ssize_t {
    return std::max<ssize_t>(zip_fread(static_cast<zip_file_t*>(from), to, size), 0);
  };
  const File file(fopencookie(entry.get(), "r", {read, nullptr, nullptr, nullptr}));
  absl::StatusOr<Tensor> tensor = ReadNpy(file.get());
  std::getc(file.get());  // The checksum is compared at the end.
  if (zip_error_code_zip(zip_file_get_error(entry.get())) == ZIP_ER_OK) return tensor;
  return InvalidArgument("the .npz archive is damaged: %s", zip_file_strerror(entry.get()));
}

}  // namespace tensord::cli
