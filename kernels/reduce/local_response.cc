// LRN and LRNGrad.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/reduce/axis.h"
#include "kernels/reduce/kernels.h"

namespace tensord::reduce {
namespace {

constexpr Nanoseconds kCostPerElement = 5;

// Pixels are taken in groups of about this many numbers.
constexpr int64_t kGroupLength = 2048;

struct LocalResponse {
  // In scratch memory, `radius` zeros go before, between and after the pixels of a group.
  int64_t pitch() const { return channels + radius; }
  int64_t group() const { return CeilDiv(kGroupLength, pitch()); }
  int64_t padded_length() const { return group() * pitch() + radius; }
  int64_t scratch_bytes() const {
    return pixels == 0 ? 0 : 2 * padded_length() * int64_t{sizeof(float)};
  }

  int64_t pixels;
  int64_t channels;
  int64_t radius;  // At most `channels`.
  float bias;
  float alpha;
  float beta;
};

// Sums over the windows of a group of pixels.
class Windows {
 public:
  Windows(const RunContext& context, const LocalResponse& job, int64_t first_pixel,
          std::byte* scratch)
      : context_(context),
        job_(job),
        first_(first_pixel * job.channels),
        pixels_(std::min(job.group(), job.pixels - first_pixel)),
        terms_(reinterpret_cast<float*>(scratch)),
        sums_(terms_ + job.padded_length()) {}

  // Sums `term(i)`, where i is an element's index in the tensor. A window is put together from
  // stretches of 1, 2, 4, ... terms: it takes a pass for each bit of the width, and never
  // subtracts.
  template <class Term>
  absl::Status Sum(const Term& term) {
    int64_t length = pixels_ * job_.pitch() + job_.radius;
    const int64_t windows = length - 2 * job_.radius;
    RETURN_IF_ERROR(context_.Zero(terms_, length * sizeof(float)));
    RETURN_IF_ERROR(context_.Zero(sums_, windows * sizeof(float)));
    float* const terms = terms_ + job_.radius;
    RETURN_IF_ERROR(ForEach([&](int64_t i, int64_t padded) { terms[padded] = term(i); }));
    const int64_t width = 2 * job_.radius + 1;
    for (int64_t stretch = 1; true; stretch *= 2) {
      if ((width & stretch) != 0) {
        RETURN_IF_ERROR(Add(terms_ + (width & (stretch - 1)), windows, sums_));
      }
      if (2 * stretch > width) return absl::OkStatus();
      length -= stretch;
      RETURN_IF_ERROR(Add(terms_ + stretch, length, terms_));
    }
  }

  // Calls `use(i, sum)` with the sum of each element's window.
  template <class Use>
  absl::Status Read(const Use& use) const {
    const float* const sums = sums_;
    return ForEach([&](int64_t i, int64_t padded) { use(i, sums[padded]); });
  }

 private:
  template <class Body>
  absl::Status ForEach(const Body& body) const {
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      const int64_t first = first_ + pixel * job_.channels;
      const int64_t padded = pixel * job_.pitch();
      RETURN_IF_ERROR(
          InSteps(context_, job_.channels, kCostPerElement, [&](int64_t begin, int64_t end) {
            for (int64_t c = begin; c < end; ++c) body(first + c, padded + c);
          }));
    }
    return absl::OkStatus();
  }

  absl::Status Add(const float* source, int64_t count, float* target) const {
    return InSteps(context_, count, 1, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) target[i] += source[i];
    });
  }

  const RunContext& context_;
  const LocalResponse& job_;
  const int64_t first_;
  const int64_t pixels_;
  float* const terms_;
  float* const sums_;
};

// Calls `body(power)` with a function for base^-beta. The usual exponents need only square roots.
template <class Body>
absl::Status WithPower(float beta, const Body& body) {
  if (beta == 0.5F) return body([](float base) { return 1 / std::sqrt(base); });
  if (beta == 0.75F) {
    return body([](float base) {
      const float root = std::sqrt(base);
      return 1 / (root * std::sqrt(root));
    });
  }
  return body([beta](float base) { return std::pow(base, -beta); });
}

template <class Body>
absl::Status ForEachGroup(const RunContext& context, const LocalResponse& job, const Body& body) {
  const int64_t group = job.group();
  return context.ParallelForWithScratch(
      CeilDiv(job.pixels, group), kCostPerElement * static_cast<double>(group * job.channels),
      job.scratch_bytes(), [&](int64_t begin, int64_t end, std::byte* scratch) {
        for (int64_t i = begin; i < end; ++i) {
          RETURN_IF_ERROR(body(Windows(context, job, i * group, scratch)));
        }
        return absl::OkStatus();
      });
}

absl::Status RunForward(RunContext& context, const LocalResponse& job) {
  const auto* x = context.input(0).data<float>();
  auto* y = context.output().mutable_data<float>();
  return ForEachGroup(context, job, [&](Windows windows) {
    RETURN_IF_ERROR(windows.Sum([=](int64_t i) { return x[i] * x[i]; }));
    return WithPower(job.beta, [&](auto power) {
      return windows.Read(
          [=](int64_t i, float squares) { y[i] = x[i] * power(job.bias + job.alpha * squares); });
    });
  });
}

// dx = dy * norm^-beta - 2 alpha beta x * (the window's sum of dy * y / norm).
absl::Status RunGradient(RunContext& context, const LocalResponse& job) {
  const auto* x = context.input(0).data<float>();
  const auto* y = context.input(1).data<float>();
  const auto* dy = context.input(2).data<float>();
  auto* dx = context.output().mutable_data<float>();
  float* const norm = dx;  // Until the last step.
  return ForEachGroup(context, job, [&](Windows windows) {
    RETURN_IF_ERROR(windows.Sum([=](int64_t i) { return x[i] * x[i]; }));
    RETURN_IF_ERROR(
        windows.Read([=](int64_t i, float squares) { norm[i] = job.bias + job.alpha * squares; }));
    RETURN_IF_ERROR(windows.Sum([=](int64_t i) { return dy[i] * y[i] / norm[i]; }));
    return WithPower(job.beta, [&](auto power) {
      return windows.Read([=](int64_t i, float sum) {
        dx[i] = dy[i] * power(dx[i]) - 2 * job.alpha * job.beta * x[i] * sum;
      });
    });
  });
}

using Run = absl::Status (*)(RunContext&, const LocalResponse&);

absl::StatusOr<Plan> PlanLocalResponse(const CallSpec& call, Run run) {
  const TensorSpec& x = call.input(0);
  RETURN_IF_ERROR(CheckRank("x", x, 3, 4));
  const Attrs& attrs = call.attrs();
  const int64_t channels = x.dim(-1);
  const LocalResponse job = {
      .pixels = channels == 0 ? 0 : x.num_elements() / channels,
      .channels = channels,
      .radius = std::min(attrs.Int("depthRadius"), channels),
      .bias = static_cast<float>(attrs.Float("bias")),
      .alpha = static_cast<float>(attrs.Float("alpha")),
      .beta = static_cast<float>(attrs.Float("beta")),
  };
  return Plan{
      .outputs = {x},
      .cost = kCostPerElement * static_cast<double>(x.num_elements()),
      .run = [=](RunContext& context) { return run(context, job); },
      .scratch_bytes_per_worker = job.scratch_bytes(),
  };
}

absl::StatusOr<Plan> PlanGradient(const CallSpec& call) {
  RETURN_IF_ERROR(CheckHasShape("y", call.input(1), call.input(0).shape));
  RETURN_IF_ERROR(CheckHasShape("dy", call.input(2), call.input(0).shape));
  return PlanLocalResponse(call, RunGradient);
}

}  // namespace

std::vector<Kernel> LocalResponseKernels() {
  const std::vector<Attr> attrs = {
      {"depthRadius", AttrType::kInt, 5, "How many channels on each side are summed.", 0},
      {"bias", AttrType::kFloat, 1.0, "Added to the scaled sum."},
      {"alpha", AttrType::kFloat, 1.0, "Scales the sum."},
      {"beta", AttrType::kFloat, 0.5, "The exponent."},
  };
  return {
      {
          .name = "LRN",
          .doc = "Local response normalisation: x / (bias + alpha * s)^beta, where s is the sum of "
                 "squares over neighbouring channels, on the last axis.",
          .inputs = {NumberInput("x", kRealsTo32)},
          .attrs = attrs,
          .arithmetic = Arithmetic::kFractional,
          .example = "x=[[[[1,2,3,4]]]] depthRadius=1",
          .plan = [](const CallSpec& call) { return PlanLocalResponse(call, RunForward); },
      },
      {
          .name = "LRNGrad",
          .doc = "The gradient of LRN with respect to x, from its result y and that result's "
                 "gradient dy.",
          .inputs = {NumberInput("x", kRealsTo32), NumberInput("y", kRealsTo32),
                     NumberInput("dy", kRealsTo32)},
          .outputs = {{"dx"}},
          .attrs = attrs,
          .arithmetic = Arithmetic::kFractional,
          .example = "x=[[[[1,2,3]]]] y=[[[[0.41,0.52,0.8]]]] dy=[[[[1,0,1]]]] depthRadius=1",
          .plan = PlanGradient,
      },
  };
}

}  // namespace tensord::reduce
