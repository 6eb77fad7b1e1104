#include <spng.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "kernels/core/status_macros.h"
#include "kernels/image/codec.h"

namespace tensord::image {
namespace {

using Context = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

// For all the chunks that are not pixels, which may be compressed too.
constexpr int64_t kMaxChunkBytes = 16 << 20;

absl::Status Check(int error) {
  if (error == SPNG_OK || error == SPNG_EOI) return absl::OkStatus();
  return InvalidArgument("the PNG file is damaged: %s", spng_strerror(error));
}

struct Source {
  static int Read(spng_ctx*, void* self, void* target, size_t size) {
    auto& [rest, environment] = *static_cast<Source*>(self);
    if (size > rest.size() || !environment.Checkpoint().ok()) return SPNG_IO_EOF;
    rest.remove_prefix(rest.copy(static_cast<char*>(target), size));
    return SPNG_OK;
  }

  std::string_view rest;
  const Environment& environment;
};

int Append(spng_ctx*, void* free_room, void* bytes, size_t size) {
  auto& room = *static_cast<std::span<std::byte>*>(free_room);
  if (size > room.size()) return SPNG_IO_ERROR;
  std::copy_n(static_cast<const std::byte*>(bytes), size, room.begin());
  room = room.subspan(size);
  return SPNG_OK;
}

absl::StatusOr<Tensor> DecodeFrom(Source& source, int channels) {
  const Environment& environment = source.environment;
  const Context context(spng_ctx_new(0), spng_ctx_free);
  spng_ctx* const png = context.get();
  spng_set_chunk_limits(png, kMaxChunkBytes, kMaxChunkBytes);
  RETURN_IF_ERROR(Check(spng_set_png_stream(png, Source::Read, &source)));
  spng_ihdr header{};
  RETURN_IF_ERROR(Check(spng_get_ihdr(png, &header)));
  const int64_t height = header.height;
  const int64_t width = header.width;
  RETURN_IF_ERROR(CheckPixels(height, width));

  // Deflate shrinks by 1,032 at most.
  const int64_t chunk_bytes = std::min(kMaxChunkBytes, 1032 * std::ssize(source.rest));
  ASSIGN_OR_RETURN(const MemoryCharge library,
                   MemoryCharge::Make(environment.account, chunk_bytes + 32 * width));
  spng_trns transparent{};
  const bool has_colour = (header.color_type & SPNG_COLOR_TYPE_TRUECOLOR) != 0;
  const bool has_alpha = header.color_type >= SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                         spng_get_trns(png, &transparent) == SPNG_OK;
  ASSIGN_OR_RETURN(Tensor rgba,
                   Tensor::Allocate({DType::kUint8, {height, width, 4}}, environment.account));
  int result = spng_decode_image(png, nullptr, 0, SPNG_FMT_RGBA8,
                                 SPNG_DECODE_TRNS | SPNG_DECODE_PROGRESSIVE);
  for (spng_row_info row{};
       result == SPNG_OK && (result = spng_get_row_info(png, &row)) == SPNG_OK;) {
    result = spng_decode_row(png, rgba.mutable_data() + row.row_num * width * 4, width * 4);
    RETURN_IF_ERROR(environment.Checkpoint());
  }
  RETURN_IF_ERROR(Check(result));

  const int own = (has_colour ? 3 : 1) + (has_alpha ? 1 : 0);
  return WithChannels(rgba, channels == 0 ? own : channels, environment);
}

}  // namespace

absl::StatusOr<Tensor> DecodePng(std::string_view file, int channels,
                                 const Environment& environment) {
  Source source = {file, environment};
  absl::StatusOr<Tensor> image = DecodeFrom(source, channels);
  RETURN_IF_ERROR(environment.Checkpoint());  // To the library, a cancelled file is cut short.
  return image;
}

absl::StatusOr<Tensor> EncodePng(const Tensor& image, int compression,
                                 const Environment& environment) {
  static constexpr std::array<uint8_t, 4> kColourTypes = {
      SPNG_COLOR_TYPE_GRAYSCALE, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, SPNG_COLOR_TYPE_TRUECOLOR,
      SPNG_COLOR_TYPE_TRUECOLOR_ALPHA};
  // Each row has a byte more, and deflate adds an eighth and some headers at worst.
  const int64_t most = (image.bytes() + image.dim(0)) * 5 / 4 + 1024;
  ASSIGN_OR_RETURN(Tensor file, Tensor::Allocate({DType::kUint8, {most}}, environment.account));
  std::span<std::byte> room(file.mutable_data(), most);
  const Context context(spng_ctx_new(SPNG_CTX_ENCODER), spng_ctx_free);
  spng_ctx* const png = context.get();
  spng_ihdr header = {.width = static_cast<uint32_t>(image.dim(1)),
                      .height = static_cast<uint32_t>(image.dim(0)),
                      .bit_depth = 8,
                      .color_type = kColourTypes[image.dim(2) - 1],
                      .compression_method = 0,
                      .filter_method = 0,
                      .interlace_method = 0};
  spng_set_png_stream(png, Append, &room);
  spng_set_option(png, SPNG_IMG_COMPRESSION_LEVEL, compression);
  spng_set_ihdr(png, &header);
  int result = spng_encode_image(png, nullptr, 0, SPNG_FMT_PNG,
                                 SPNG_ENCODE_PROGRESSIVE | SPNG_ENCODE_FINALIZE);
  const int64_t row_bytes = image.dim(1) * image.dim(2);
  for (const std::byte* row = image.data(); result == SPNG_OK; row += row_bytes) {
    result = spng_encode_row(png, row, row_bytes);
    RETURN_IF_ERROR(environment.Checkpoint());
  }
  if (result != SPNG_EOI) return absl::InternalError(spng_strerror(result));
  return file.As({DType::kUint8, {most - std::ssize(room)}});
}

}  // namespace tensord::image
