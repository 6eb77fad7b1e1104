// Winograd's convolution, for constant filters at stride 1. Tiles of the image and the filter are
// taken to a few points, where the convolution is one product for each point, with up to three
// times fewer multiplications in all. It serves 3 by 3 filters, and longer ones along one axis in
// groups of three taps.

#pragma once

#include <cstdint>
#include <optional>

#include "kernels/core/kernel.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/nn/convolution.h"

namespace tensord::nn {

// The input of a packed convolution that takes WinogradFilterKernel's result.
inline constexpr std::string_view kWinogradFilter = "winogradFilter";
inline constexpr int kWinogradFilterPosition = 5;

// Whether a filter of this shape, for one group, is worth taking to points.
bool SuitsWinograd(const Shape& filter);

// Takes such a filter to its points, and packs those. No caller may reach it by name.
const Kernel& WinogradFilterKernel();

// Nothing if the plain way is as fast, or the only one.
std::optional<Estimate> EstimateWinograd(const Convolution& conv);

// Gives false, and leaves `y` undefined, if it meets a number that is not finite: that would spread
// over its tile.
absl::StatusOr<bool> ConvolveWinograd(const RunContext& context, const Convolution& conv,
                                      const Tensor& x, const Tensor& points,
                                      const linalg::Epilogue& epilogue, Tensor& y);

}  // namespace tensord::nn
