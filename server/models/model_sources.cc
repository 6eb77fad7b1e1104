#include "server/models/model_sources.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <limits>
#include <vector>

#include "absl/strings/escaping.h"
#include "kernels/core/status_macros.h"
#include "server/formats/table.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;

// Protobuf's limit.
constexpr int64_t kMaxFileBytes = std::numeric_limits<int32_t>::max();

// File times are coarse, so a write this soon after another may leave them as they were.
constexpr time_t kSettlingSeconds = 2;

// Each level takes stack when it runs.
constexpr size_t kMaxUsedModels = 64;

absl::StatusOr<Descriptor> OpenRegular(const fs::path& path, struct stat& info) {
  if (stat(path.c_str(), &info) != 0) return absl::ErrnoToStatus(errno, "cannot read the file");
  if (!S_ISREG(info.st_mode)) return InvalidArgument("it is not a regular file");
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.valid() || fstat(file.get(), &info) != 0)
    return absl::ErrnoToStatus(errno, "cannot open the file");
  constexpr std::string_view kPointer = "version https://git-lfs";
  std::string start(kPointer.size(), '\0');
  if (ReadAt(file.get(), 0, std::as_writable_bytes(std::span(start))).ok() && start == kPointer) {
    return InvalidArgument("it is a Git LFS pointer: `git lfs pull` fetches the file itself");
  }
  return file;
}

// The SHA-256 of a file, in lower-case hexadecimal.
absl::StatusOr<std::string> Digest(int descriptor, int64_t size) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  EVP_DigestInit(hash.get(), EVP_sha256());
  std::vector<std::byte> chunk;
  for (int64_t offset = 0; offset < size; offset += std::ssize(chunk)) {
    chunk.resize(std::min<int64_t>(size - offset, 128 << 10));
    RETURN_IF_ERROR(ReadAt(descriptor, offset, chunk));
    EVP_DigestUpdate(hash.get(), chunk.data(), chunk.size());
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

// Empty if there is no such file.
fs::path Resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(const fs::path& path) {
  constexpr int64_t kMaxBytes = 64 << 20;
  struct stat info{};
  ASSIGN_OR_RETURN(const Descriptor file, OpenRegular(path, info));
  if (info.st_size > kMaxBytes) {
    return InvalidArgument("the file may have at most %s, got %s", FormatBytes(kMaxBytes),
                           FormatBytes(info.st_size));
  }
  std::string bytes(info.st_size, '\0');
  RETURN_IF_ERROR(ReadAt(file.get(), 0, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

ModelSources::Stamp ModelSources::StampOf(const fs::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return {};
  return {static_cast<int64_t>(info.st_dev), static_cast<int64_t>(info.st_ino), info.st_size,
          info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
}

absl::StatusOr<std::unique_ptr<FileBytes>> ModelSources::ReadModelFile(const AccountPtr& account) {
  own_ = StampOf(path_);
  struct stat info{};
  ASSIGN_OR_RETURN(Descriptor opened, OpenRegular(path_, info));
  const auto file = std::make_shared<const Descriptor>(std::move(opened));
  is_fresh_ = std::abs(std::time(nullptr) - info.st_ctim.tv_sec) <= kSettlingSeconds;
  const int64_t size =
      IsTableName(path_) ? std::min<int64_t>(info.st_size, kMaxTableHeaderBytes) : info.st_size;
  if (size > kMaxFileBytes) {
    return InvalidArgument(
        "the file has %s; it must be under 2 GiB, with larger weights in files beside it",
        FormatBytes(info.st_size));
  }
  digest_ = std::async([file = std::shared_ptr(file), size = info.st_size]() mutable {
    return Digest(std::exchange(file, nullptr)->get(), size);
  });
  // After a write that leaves no trace, the digest must be the older of the two.
  if (is_fresh_) digest_.wait();
  return FileBytes::Read(file->get(), size, account);
}

absl::StatusOr<fs::path> ModelSources::Locate(const fs::path& neighbour, const fs::path& file) {
  if (file.empty() || file.is_absolute() || std::ranges::count(file, "..") > 0 ||
      file.native().find('\0') != std::string::npos) {
    return InvalidArgument("it must be a path below the model's folder");
  }
  const fs::path folder = fs::absolute(neighbour).parent_path();
  others_.try_emplace(folder / file, StampOf(folder / file));
  fs::path target = Resolved(folder / file);
  if (target.empty()) return NotFound("the file is missing");
  if (!IsInside(target, Resolved(folder)) && !IsInside(target, Resolved(neighbour).parent_path())) {
    return InvalidArgument("it is a link to outside the model's folder");
  }
  return target;
}

absl::StatusOr<std::string> ModelSources::ReadBeside(const fs::path& neighbour,
                                                     std::string_view file) {
  ASSIGN_OR_RETURN(const fs::path target, Locate(neighbour, file));
  return ReadSmallFile(target);
}

absl::Status ModelSources::OpenWeights(const fs::path& file) {
  ASSIGN_OR_RETURN(const fs::path target, Locate(path_, file));
  struct stat info{};
  ASSIGN_OR_RETURN(Descriptor opened, OpenRegular(target, info));
  open_ = std::make_shared<MappedFile>(std::move(opened), info.st_size);
  open_name_ = file;
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ModelSources::Weights(std::string_view file, int64_t offset,
                                             const TensorSpec& spec, const AccountPtr& account) {
  const absl::Status opened =
      open_ != nullptr && open_name_ == file ? absl::OkStatus() : OpenWeights(file);
  absl::StatusOr<Tensor> tensor = opened.ok() ? open_->TensorAt(offset, spec, account) : opened;
  return tensor.ok() ? std::move(tensor) : About(tensor.status(), "data file", file);
}

absl::StatusOr<std::shared_ptr<const Function>> ModelSources::Use(std::string_view name,
                                                                  Model& user) {
  if (name == user.name) return InvalidArgument("model %s cannot run itself", Quote(name));
  std::weak_ptr<const Model>& seen = models_[std::string(name)];
  ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, find_(name));
  seen = model;
  user.uses.insert(model->name);
  user.uses.insert(model->uses.begin(), model->uses.end());
  if (user.uses.contains(user.name))
    return InvalidArgument("model %s runs this one, which cannot run itself", Quote(name));
  if (user.uses.size() > kMaxUsedModels)
    return InvalidArgument("a model may run at most %d others", kMaxUsedModels);
  return model->function;
}

void ModelSources::AddOthers(std::set<fs::path>& files) const {
  for (const auto& [file, stamp] : others_) files.insert(file.lexically_normal());
}

bool ModelSources::OthersChanged() const {
  const auto is_other_version = [this](const auto& used) {
    const std::shared_ptr<const Model> now = find_(used.first).value_or(nullptr);
    return used.second.owner_before(now) || now.owner_before(used.second);
  };
  return std::ranges::any_of(others_,
                             [](const auto& file) { return StampOf(file.first) != file.second; }) ||
         std::ranges::any_of(models_, is_other_version);
}

}  // namespace tensord
