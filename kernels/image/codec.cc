#include "kernels/image/codec.h"

#include <algorithm>
#include <array>

#include "kernels/core/shape_rule.h"
#include "kernels/core/status_macros.h"
#include "kernels/image/kernels.h"

namespace tensord::image {
namespace {

constexpr Nanoseconds kCostPerPixel = 10;

void ConvertPixels(const uint8_t* from, int64_t has, uint8_t* to, int64_t wants, int64_t count) {
  for (; count > 0; --count, from += has, to += wants) {
    const std::array<uint8_t, 3> rgb = {from[0], from[has < 3 ? 0 : 1], from[has < 3 ? 0 : 2]};
    if (wants < 3) {
      to[0] = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;  // ITU-R BT.601.
    } else {
      std::ranges::copy(rgb, to);
    }
    if (wants % 2 == 0) to[wants - 1] = has % 2 == 0 ? from[has - 1] : 255;
  }
}

absl::StatusOr<Plan> PlanDecode(const CallSpec& call) {
  const TensorSpec& contents = call.input(0);
  const int64_t channels = call.attrs().Int("channels");
  if (contents.dtype == DType::kString ? contents.num_elements() != 1 : contents.rank() != 1) {
    return InvalidArgument("contents must be one string or a vector of uint8, got %s", contents);
  }
  const auto run = [channels](RunContext& context) -> absl::Status {
    const Tensor& given = context.input(0);
    const std::string_view file = given.dtype() == DType::kString
                                      ? given.values<StringElement>()[0]
                                      : std::string_view(given.data<char>(), given.bytes());
    absl::StatusOr<Tensor> image = Decode(file, static_cast<int>(channels), context.environment());
    if (!image.ok()) return WithContext(image.status(), "contents");
    context.output() = *std::move(image);
    return absl::OkStatus();
  };
  // The size of the file says little of its pixels.
  return Plan{.outputs = {{DType::kUint8, {}}}, .cost = 2 * kMaxShortCost, .run = run};
}

absl::StatusOr<Plan> PlanEncode(const CallSpec& call) {
  const TensorSpec& image = call.input(0);
  const int64_t compression = call.attrs().Int("compression");
  if (image.rank() != 3 || image.num_elements() == 0 || image.dim(2) > 4) {
    return InvalidArgument("image must be [height, width, 1 to 4 channels] and not empty, got %s",
                           image);
  }
  RETURN_IF_ERROR(WithContext(CheckPixels(image.dim(0), image.dim(1)), "image"));
  const auto run = [compression](RunContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Tensor file, EncodePng(context.input(0), static_cast<int>(compression),
                                                  context.environment()));
    ASSIGN_OR_RETURN(char* const text, context.Characters(file.bytes()));
    context.output().mutable_data<StringElement>()[0] = std::string_view(text, file.bytes());
    return context.Copy(file.data(), text, file.bytes());
  };
  return Plan{.outputs = {{DType::kString, {}}},
              .cost = 3 * kCostPerPixel * static_cast<double>(image.num_elements()),
              .run = run};
}

}  // namespace

bool IsJpeg(std::string_view file) { return file.starts_with("\xFF\xD8\xFF"); }
bool IsPng(std::string_view file) { return file.starts_with("\x89PNG"); }

absl::Status CheckPixels(int64_t height, int64_t width) {
  // The libraries cannot be stopped within a row.
  constexpr int64_t kMaxSide = 1 << 16;
  if (std::max(height, width) <= kMaxSide && height * width <= kMaxPixels) return absl::OkStatus();
  return InvalidArgument("an image may have %d pixels, and %d on a side, but this is %d by %d",
                         kMaxPixels, kMaxSide, width, height);
}

absl::StatusOr<Tensor> WithChannels(const Tensor& image, int channels,
                                    const Environment& environment) {
  const int64_t has = image.dim(2);
  if (channels == 0 || channels == has) return image;
  ASSIGN_OR_RETURN(Tensor result,
                   Tensor::Allocate({DType::kUint8, {image.dim(0), image.dim(1), channels}},
                                    environment.account));
  const auto convert = [&](int64_t begin, int64_t end, int) {
    ConvertPixels(image.data<uint8_t>() + begin * has, has,
                  result.mutable_data<uint8_t>() + begin * channels, channels, end - begin);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(environment.pool.ParallelFor(image.num_elements() / has, 2,
                                               environment.cancellation, convert));
  return result;
}

absl::StatusOr<Tensor> Decode(std::string_view file, int channels, const Environment& environment) {
  if (IsPng(file)) return DecodePng(file, channels, environment);
  if (!IsJpeg(file)) {
    return InvalidArgument("it must be a JPEG or PNG file, but begins with %s",
                           Quote(file.substr(0, 12)));
  }
  ASSIGN_OR_RETURN(const Tensor image, DecodeJpeg(file, environment));
  return WithChannels(image, channels, environment);
}

std::vector<Kernel> CodecKernels() {
  return {
      {.name = "DecodeImage",
       .doc = "The pixels of a JPEG or PNG file, as uint8[height, width, channels]. They are as "
              "stored: orientation, gamma and colour profiles are not applied. At most 67,108,864 "
              "pixels, and 65,536 on a side.",
       .inputs = {{.name = "contents",
                   .dtypes = {DType::kString, DType::kUint8},
                   .values_matter = ValuesMatter::kAlways}},
       .attrs = {{"channels", AttrType::kInt, 0,
                  "1 for grey, 2 with alpha, 3 for RGB, 4 with alpha, and 0 for what the file has.",
                  0, 4}},
       .data_dependent_shape = true,
       .example = "contents=uint8:[137,80,78,71,13,10,26,10,0,0,0,13,73,72,68,82,0,0,0,1,"
                  "0,0,0,1,8,0,0,0,0,58,126,155,85,0,0,0,10,"
                  "73,68,65,84,120,156,99,96,7,0,0,9,0,8,32,35,195,140,0,0,0,0,73,69,78,68,174,66,"
                  "96,130] channels=3",
       .plan = PlanDecode,
       .shapes =
           [](const SymbolicCall& call) {
             const int64_t channels = call.attrs().Int("channels");
             return Inferred::One({DType::kUint8,
                                   {Size::Unknown(), Size::Unknown(),
                                    channels == 0 ? Size::Unknown() : Size(channels)}});
           }},
      {.name = "EncodePng",
       .doc = "A PNG file of an image [height, width, channels], as one string.",
       .inputs = {{"image", {DType::kUint8}}},
       .attrs = {{"compression", AttrType::kInt, -1,
                  "From 0 for none to 9 for the most; -1 for zlib's default.", -1, 9}},
       .example = "image=uint8[2,3,3]:7",
       .plan = PlanEncode,
       .shapes = [](const SymbolicCall&) { return Inferred::One({DType::kString, {}}); }},
  };
}

}  // namespace tensord::image
