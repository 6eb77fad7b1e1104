#include <array>
#include <csetjmp>
#include <cstdio>

// It needs <cstdio> first.
#include <jpeglib.h>
//
#include <jerror.h>

#include "kernels/core/status_macros.h"
#include "kernels/image/codec.h"

namespace tensord::image {
namespace {

// Each scan passes over the whole image, and may take a few bytes. Encoders write about ten.
constexpr int kMaxScans = 100;

// libjpeg leaves by longjmp, so nothing between Guarded and the library may have a destructor.
class Decoder {
 public:
  explicit Decoder(const Environment& environment) : environment_(environment) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = OnError;
    errors_.emit_message = OnMessage;
    progress_.progress_monitor = OnProgress;
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&info_); }

  absl::StatusOr<Tensor> Decode(std::string_view file) {
    RETURN_IF_ERROR(Guarded([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      jpeg_read_header(&info_, TRUE);
      jpeg_calc_output_dimensions(&info_);
    }));
    const int64_t height = info_.output_height;
    const int64_t width = info_.output_width;
    RETURN_IF_ERROR(CheckPixels(height, width));
    const bool is_cmyk = info_.out_color_space == JCS_CMYK;
    if (info_.output_components == 2 || (info_.output_components > 3 && !is_cmyk)) {
      return InvalidArgument("a JPEG file must be grey, RGB or CMYK, but has %d components",
                             info_.output_components);
    }
    const int64_t channels = is_cmyk ? 3 : info_.output_components;

    // Blocks are padded to 32 pixels at most. With several scans all their coefficients are kept.
    const int64_t kept_rows = (jpeg_has_multiple_scans(&info_) ? height : 64) + 32;
    ASSIGN_OR_RETURN(
        const MemoryCharge library,
        MemoryCharge::Make(environment_.account, kept_rows * (width + 32) * info_.num_components *
                                                     int64_t{sizeof(JCOEF)}));
    ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate({DType::kUint8, {height, width, channels}},
                                                    environment_.account));
    ASSIGN_OR_RETURN(Tensor inks,
                     Tensor::Allocate({DType::kUint8, {width, 4}}, environment_.account));
    RETURN_IF_ERROR(Guarded([&] {
      jpeg_start_decompress(&info_);
      for (int64_t y = 0; y < height; ++y) {
        uint8_t* const pixels = image.mutable_data<uint8_t>() + y * width * channels;
        JSAMPROW row = is_cmyk ? inks.mutable_data<uint8_t>() : pixels;
        jpeg_read_scanlines(&info_, &row, 1);
        if (is_cmyk) ToRgb(row, width, pixels);
      }
    }));
    return image;
  }

 private:
  static Decoder& Of(j_common_ptr info) { return *static_cast<Decoder*>(info->client_data); }

  template <class Work>
  absl::Status Guarded(const Work& work) {
    if (setjmp(exit_) == 0) work();
    return status_;
  }

  static void OnError(j_common_ptr info) {
    std::array<char, JMSG_LENGTH_MAX> text{};
    info->err->format_message(info, text.data());
    Of(info).status_ =
        InvalidArgument("the JPEG file is damaged or of a rare kind: %s", text.data());
    std::longjmp(Of(info).exit_, 1);
  }

  // After most warnings the library makes pixels up.
  static void OnMessage(j_common_ptr info, int level) {
    const int code = info->err->msg_code;
    const bool is_harmless =
        code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !is_harmless) OnError(info);
  }

  static void OnProgress(j_common_ptr info) {
    Decoder& self = Of(info);
    self.status_ = self.info_.input_scan_number > kMaxScans
                       ? InvalidArgument("a JPEG file may have %d scans, but has more", kMaxScans)
                       : self.environment_.Checkpoint();
    if (!self.status_.ok()) std::longjmp(self.exit_, 1);
  }

  // Adobe's programs store what light is left, and not how much ink there is.
  void ToRgb(const uint8_t* inks, int64_t width, uint8_t* pixels) const {
    const auto light = [&](int64_t i) { return info_.saw_Adobe_marker ? inks[i] : 255 - inks[i]; };
    for (int64_t i = 0; i < 3 * width; ++i)
      pixels[i] = (light(i / 3 * 4 + i % 3) * light(i / 3 * 4 + 3) + 127) / 255;
  }

  const Environment& environment_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf exit_{};
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(std::string_view file, const Environment& environment) {
  return Decoder(environment).Decode(file);
}

}  // namespace tensord::image
