// Reads any bytes as an image or as a file of tensors. Their start says which.

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/image/codec.h"
#include "kernels/kernels.h"
#include "server/engine/ir/weight_pool.h"
#include "server/formats/table.h"

namespace tensord {
namespace {

// It bounds the time of an input too.
constexpr int64_t kMemoryLimit = 32 << 20;

// Without this, nearly every change to a PNG file ends at the checksum of its chunk.
void MendChecksums(std::string& png) {
  auto* const bytes = reinterpret_cast<uint8_t*>(png.data());
  // After the signature, each chunk is a length, a type, the data, and a checksum of those two.
  for (size_t at = 8, length = 0; at + 12 <= png.size(); at += 12 + length) {
    length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | bytes[at + i];
    if (length > png.size() - at - 12) return;
    const uLong sum = crc32_z(0, bytes + at + 4, 4 + length);
    for (size_t i = 0; i < 4; ++i)
      bytes[at + 8 + length + i] = static_cast<uint8_t>(sum >> (24 - 8 * i));
  }
}

absl::Status LoadTable(std::string_view bytes, const Environment& environment) {
  static const int descriptor = memfd_create("table", 0);
  const int64_t written = pwrite(descriptor, bytes.data(), bytes.size(), 0);
  ASSIGN_OR_RETURN(const auto file, FileBytes::Read(descriptor, written, environment.account));
  const auto weights = [&](std::string_view, int64_t offset,
                           const TensorSpec& spec) -> absl::StatusOr<Tensor> {
    if (SaturatingAdd(offset, spec.bytes()) > written) return InvalidArgument("it is cut short");
    ASSIGN_OR_RETURN(
        Tensor tensor,
        Tensor::CopyBytes(spec, std::as_bytes(std::span(bytes)).subspan(offset, spec.bytes()),
                          environment.account));
    NormalizeBools(tensor);
    return tensor;
  };
  ASSIGN_OR_RETURN(Definition definition,
                   DecodeTable(bytes.starts_with("\x93NUMPY") ? "table.npy" : "table.safetensors",
                               {.registry = AllKernels(),
                                .environment = environment,
                                .weights = weights,
                                .file = file.get()}));
  ASSIGN_OR_RETURN(const auto function,
                   Function::Make(std::move(definition),
                                  {&AllKernels(), std::make_shared<WeightPool>()}, environment));
  return function->Call(environment, {}).status();
}

absl::Status Read(std::string bytes, const Environment& environment) {
  if (!image::IsPng(bytes) && !image::IsJpeg(bytes)) return LoadTable(bytes, environment);
  if (image::IsPng(bytes)) MendChecksums(bytes);
  return image::Decode(bytes, static_cast<int>(bytes.size() % 5), environment).status();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto* const pool = new ThreadPool(1);
  MemoryBudget budget(kMemoryLimit);
  const Cancellation cancellation;
  pool->Run([&] {
    Read({data, data + size},
         {*pool, cancellation, std::make_shared<MemoryAccount>(budget, kNoCap, Tenure::kModel)})
        .IgnoreError();
  });
  return 0;
}

}  // namespace tensord
