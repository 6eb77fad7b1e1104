// JPEG and PNG files as uint8[height, width, channels]: grey, grey and alpha, RGB or RGBA.

#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/core/run_context.h"

namespace tensord::image {

inline constexpr int64_t kMaxPixels = int64_t{1} << 26;

bool IsJpeg(std::string_view file);
bool IsPng(std::string_view file);

// With `channels` 0, in those that the file has.
absl::StatusOr<Tensor> Decode(std::string_view file, int channels, const Environment& environment);

// For Decode.
absl::StatusOr<Tensor> DecodeJpeg(std::string_view file, const Environment& environment);
absl::StatusOr<Tensor> DecodePng(std::string_view file, int channels,
                                 const Environment& environment);
absl::Status CheckPixels(int64_t height, int64_t width);
// Gives `image` itself if it has that many channels, or for 0.
absl::StatusOr<Tensor> WithChannels(const Tensor& image, int channels,
                                    const Environment& environment);

// Gives the file as a uint8 vector. `compression` is zlib's level.
absl::StatusOr<Tensor> EncodePng(const Tensor& image, int compression,
                                 const Environment& environment);

}  // namespace tensord::image
