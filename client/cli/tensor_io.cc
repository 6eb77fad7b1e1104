#include "client/cli/tensor_io.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/exit_code.h"
#include "client/cli/npz.h"
#include "client/cli/output_files.h"
#include "client/cli/tensor_display.h"
#include "client/cli/tensor_json.h"
#include "client/cpp/read_file.h"
#include "kernels/core/literal.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "kernels/image/codec.h"
#include "proto/npy.h"

namespace tensord::cli {
namespace {

std::optional<Format> FormatNamedBy(std::string_view path) {
  if (absl::EndsWithIgnoreCase(ToAbsl(path), ".npy")) return Format::kNpy;
  if (absl::EndsWithIgnoreCase(ToAbsl(path), ".json")) return Format::kJson;
  return std::nullopt;
}

absl::StatusOr<Tensor> ReadImage(std::string_view file, std::optional<DType> dtype) {
  if (dtype == DType::kString)
    return Tensor::Copy<StringElement>({}, std::array{StringElement(file)});
  ThreadPool pool(1);
  const Cancellation never;
  const Environment environment = {pool, never, nullptr};
  ASSIGN_OR_RETURN(const Tensor pixels, image::Decode(file, 3, environment));
  return Convert(environment, pixels, dtype.value_or(DType::kUint8));
}

absl::StatusOr<Tensor> ReadTensor(std::FILE* file, std::string_view name,
                                  std::optional<DType> dtype) {
  if (std::ungetc(std::getc(file), file) == static_cast<uint8_t>(kNpyMagic.front())) {
    return ReadNpy(file);
  }
  ASSIGN_OR_RETURN(std::string text, client::ReadRest(file));
  if (text.starts_with(kZipMagic)) return ReadNpz(text, name);
  if (image::IsJpeg(text) || image::IsPng(text)) return ReadImage(text, dtype);
  return ParseJsonTensor(std::move(text), dtype);
}

absl::StatusOr<Tensor> LoadFile(const std::string& path, std::string_view name,
                                std::optional<DType> dtype) {
  File file;
  if (path == "-") {
    RETURN_IF_ERROR(ClaimStandardInput());
  } else {
    ASSIGN_OR_RETURN(file, client::OpenFile(path));
  }
  absl::StatusOr<Tensor> tensor = ReadTensor(file ? file.get() : stdin, name, dtype);
  if (tensor.ok() && dtype && tensor->dtype() != dtype) {
    tensor = InvalidArgument("it holds %s, not %s", tensor->dtype(), *dtype);
  }
  if (!tensor.ok()) return WithContext(tensor.status(), file ? path : "standard input");
  return tensor;
}

absl::StatusOr<Tensor> Load(std::string_view name, std::string_view argument) {
  if (argument.starts_with('@'))
    return LoadFile(std::string(argument.substr(1)), name, std::nullopt);
  const size_t colon = argument.find_first_of(":\"[");
  if (colon != std::string_view::npos && argument.substr(colon).starts_with(":@")) {
    ASSIGN_OR_RETURN(const DType dtype, ParseDType(argument.substr(0, colon)));
    return LoadFile(std::string(argument.substr(colon + 2)), name, dtype);
  }
  if (FormatNamedBy(argument)) {
    return InvalidArgument("to read a file, write @%s", argument);
  }
  return ParseJsonTensor(std::string(argument), std::nullopt);
}

absl::StatusOr<Format> FormatOf(const CommandLine& line, const std::string& path) {
  if (path == "-") {
    if (line.ResultFormat() != Format::kNpy || isatty(STDOUT_FILENO) == 0) {
      return line.ResultFormat();
    }
    return InvalidArgument(".npy is not for a terminal; use -o FILE.npy");
  }
  if (const std::optional<Format> named = FormatNamedBy(path)) return *named;
  if (line.format) return *line.format;
  return InvalidArgument("%s: end the name in .npy or .json, or give --format", path);
}

absl::Status Write(Format format, std::string_view name, const Tensor& tensor, std::FILE* file) {
  switch (format) {
    case Format::kText:
      absl::FPrintF(file, "%s", DisplayTensor(name, tensor));
      break;
    case Format::kJson:
      WriteJsonTensor(name, tensor, file);
      break;
    case Format::kNpy:
      return WriteNpy(tensor, file);
    case Format::kLiteral:
      absl::FPrintF(file, "%s\n", FormatTensor(tensor));
      break;
  }
  return absl::OkStatus();
}

absl::Status Save(const CommandLine& line, std::span<const std::string> paths,
                  std::span<const std::string> names, std::span<const Tensor> tensors) {
  if (!paths.empty() && paths.size() != tensors.size()) {
    return InvalidArgument("give -o once for each output (%s), not %d %s",
                           EscapeUnprintable(absl::StrJoin(names, ", ")), paths.size(),
                           paths.size() == 1 ? "time" : "times");
  }
  OutputFiles files;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string path = paths.empty() ? "-" : paths[i];
    ASSIGN_OR_RETURN(const Format format, FormatOf(line, path));
    const auto write = [&](std::FILE* file) { return Write(format, names[i], tensors[i], file); };
    RETURN_IF_ERROR(path == "-" ? write(stdout) : WithContext(files.Write(path, write), path));
  }
  return files.Commit();
}

}  // namespace

absl::StatusOr<Tensor> LoadTensor(std::string_view name, std::string_view argument) {
  return AsUsageError(Load(name, argument));
}

absl::Status ClaimStandardInput() {
  static bool claimed = false;
  if (std::exchange(claimed, true)) return UsageError("standard input can be read only once");
  return absl::OkStatus();
}

absl::Status CheckOutputPaths(const CommandLine& line, std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(AsUsageError(FormatOf(line, path).status()));
    const std::filesystem::path folder = std::filesystem::path(path).parent_path();
    std::error_code ignored;
    if (!folder.empty() && !std::filesystem::is_directory(folder, ignored)) {
      return UsageError("%s: there is no folder %s", path, folder.string());
    }
    if (path != "-" && path != "/dev/null" && std::ranges::count(paths, path) > 1) {
      return UsageError("%s is given for more than one output", path);
    }
  }
  return absl::OkStatus();
}

absl::Status SaveTensors(const CommandLine& line, std::span<const std::string> paths,
                         std::span<const std::string> names, std::span<const Tensor> tensors) {
  return AsUsageError(Save(line, paths, names, tensors));
}

}  // namespace tensord::cli
