#include "kernels/linalg/onednn.h"

#include <algorithm>
#include <initializer_list>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oneapi/dnnl/dnnl.hpp"

// From the OpenMP runtime that oneDNN is built on. The setting belongs to the calling thread.
extern "C" void omp_set_num_threads(int count);  // NOLINT(readability-identifier-naming)

namespace tensord::linalg {
namespace {

using dnnl::memory;
using Forward = dnnl::convolution_forward;
using Sizes = CompiledConvolution::Sizes;

constexpr size_t kMaxKeptConvolutions = 256;
constexpr auto kFloat = memory::data_type::f32;

void KeepToThisThread() { omp_set_num_threads(1); }

absl::Status ToStatus(dnnl_status_t status) {
  if (status == dnnl_success) return absl::OkStatus();
  if (status == dnnl_out_of_memory) return Unavailable("oneDNN ran out of memory");
  return absl::InternalError(absl::StrCat("oneDNN failed with status ", static_cast<int>(status)));
}

const dnnl::engine& Cpu() {
  static const auto* const engine = [] {
    dnnl::set_primitive_cache_capacity(0);  // Ours is the only one.
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  return *engine;
}

struct Argument {
  int role;
  const memory::desc& layout;
  const void* data;
};

absl::Status Execute(const dnnl::primitive& primitive, std::initializer_list<Argument> arguments) {
  KeepToThisThread();
  try {
    std::unordered_map<int, memory> memories;
    for (const Argument& argument : arguments) {
      memories.try_emplace(argument.role, argument.layout, Cpu(), const_cast<void*>(argument.data));
    }
    primitive.execute(dnnl::stream(Cpu()), memories);
    return absl::OkStatus();
  } catch (const dnnl::error& error) {
    return ToStatus(error.status);
  }
}

memory::dims FilterDims(const Sizes& s) {
  return {s.output_channels, s.input_channels, s.filter[0], s.filter[1]};
}

memory::desc PlainFilter(const Sizes& s) {
  const int64_t tap = s.input_channels * s.filter_row_length;
  return {FilterDims(s), kFloat, memory::dims{1, s.filter_row_length, s.filter[1] * tap, tap}};
}

Forward::primitive_desc Describe(const Sizes& s) {
  const auto images = [&](int64_t channels, CompiledConvolution::Pair size) {
    return memory::desc({s.images, channels, size[0], size[1]}, kFloat, memory::format_tag::nhwc);
  };
  const memory::desc x = images(s.input_channels, s.input);
  const memory::desc y = images(s.output_channels, s.output);
  const memory::desc filter(FilterDims(s), kFloat, memory::format_tag::any);

  memory::dims strides;
  memory::dims gaps;
  memory::dims before;
  memory::dims after;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t reach =
        (s.output[axis] - 1) * s.stride[axis] + (s.filter[axis] - 1) * s.dilation[axis] + 1;
    strides.push_back(s.stride[axis]);
    gaps.push_back(s.dilation[axis] - 1);
    before.push_back(s.pad_before[axis]);
    after.push_back(std::max<int64_t>(reach - s.pad_before[axis] - s.input[axis], 0));
  }

  dnnl::primitive_attr attr;
  attr.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
  return {Cpu(), kInference, kDirect, x, filter, y, strides, gaps, before, after, attr};
#else
  return {Forward::desc(kInference, kDirect, x, filter, y, strides, gaps, before, after), attr,
          Cpu()};
#endif
}

std::string NameLayout(const memory::desc& layout) {
#if DNNL_VERSION_MAJOR >= 3
  const memory::dims dims = layout.get_dims();
  const memory::dims strides = layout.get_strides();
  const memory::dims blocks = layout.get_inner_blks();
  const memory::dims axes = layout.get_inner_idxs();
#else
  const dnnl_blocking_desc_t& blocking = layout.data.format_desc.blocking;
  const memory::dims dims = layout.dims();
  const memory::dims strides(blocking.strides, blocking.strides + dims.size());
  const memory::dims blocks(blocking.inner_blks, blocking.inner_blks + blocking.inner_nblks);
  const memory::dims axes(blocking.inner_idxs, blocking.inner_idxs + blocking.inner_nblks);
#endif
  std::string name = "oneDNN";
  for (const memory::dims* part : {&dims, &strides, &blocks, &axes}) {
    absl::StrAppend(&name, " ", absl::StrJoin(*part, ","));
  }
  return name;
}

class Convolution final : public CompiledConvolution {
 public:
  Convolution(const Sizes& sizes, const Forward::primitive_desc& description)
      : x_(description.src_desc()),
        y_(description.dst_desc()),
        plain_(PlainFilter(sizes)),
        packed_(description.weights_desc()),
        scratch_(description.scratchpad_desc()),
        packed_layout_(NameLayout(packed_)),
        pack_(dnnl::reorder::primitive_desc(Cpu(), plain_, Cpu(), packed_)),
        convolve_(description) {}

  const std::string& packed_layout() const override { return packed_layout_; }
  int64_t packed_bytes() const override { return static_cast<int64_t>(packed_.get_size()); }
  int64_t scratch_bytes() const override { return static_cast<int64_t>(scratch_.get_size()); }

  absl::Status PackFilter(const float* filter, std::byte* packed) const override {
    return Execute(pack_, {{DNNL_ARG_FROM, plain_, filter}, {DNNL_ARG_TO, packed_, packed}});
  }

  absl::Status Run(const float* x, const std::byte* packed, float* y,
                   std::byte* scratch) const override {
    return Execute(convolve_, {{DNNL_ARG_SRC, x_, x},
                               {DNNL_ARG_WEIGHTS, packed_, packed},
                               {DNNL_ARG_DST, y_, y},
                               {DNNL_ARG_SCRATCHPAD, scratch_, scratch}});
  }

 private:
  memory::desc x_;
  memory::desc y_;
  memory::desc plain_;
  memory::desc packed_;
  memory::desc scratch_;
  std::string packed_layout_;
  dnnl::reorder pack_;
  Forward convolve_;
};

std::shared_ptr<const CompiledConvolution> Compile(const Sizes& sizes) {
  KeepToThisThread();
  try {
    const Forward::primitive_desc description = Describe(sizes);
    const std::string_view implementation = description.impl_info_str();
    if (implementation.find("ref") != std::string_view::npos) return nullptr;
    return std::make_shared<Convolution>(sizes, description);
  } catch (const dnnl::error&) {
    return nullptr;
  }
}

class ConvolutionCache {
 public:
  std::shared_ptr<const CompiledConvolution> Get(const Sizes& sizes) {
    std::unique_lock lock(mutex_);
    auto entry = entries_.find(sizes);
    if (entry == entries_.end()) {
      lock.unlock();
      Entry compiled = {Compile(sizes)};
      lock.lock();
      if (entries_.size() >= kMaxKeptConvolutions) EvictOldest();
      entry = entries_.try_emplace(sizes, std::move(compiled)).first;
    }
    entry->second.last_use = ++uses_;
    return entry->second.convolution;
  }

 private:
  struct Entry {
    std::shared_ptr<const CompiledConvolution> convolution;
    uint64_t last_use = 0;
  };

  void EvictOldest() {
    entries_.erase(std::min_element(entries_.begin(), entries_.end(), [](auto& a, auto& b) {
      return a.second.last_use < b.second.last_use;
    }));
  }

  std::mutex mutex_;
  absl::flat_hash_map<Sizes, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace

absl::Status Sgemm(const Product<float>& p) {
  KeepToThisThread();
  return ToStatus(dnnl_sgemm(p.a.transposed ? 'T' : 'N', p.b.transposed ? 'T' : 'N', p.rows,
                             p.columns, p.depth, 1, p.a.data, p.a.stride, p.b.data, p.b.stride,
                             p.accumulate ? 1 : 0, p.y, p.y_stride));
}

std::shared_ptr<const CompiledConvolution> CompiledConvolution::For(const Sizes& sizes) {
  static auto* const cache = new ConvolutionCache;
  return cache->Get(sizes);
}

}  // namespace tensord::linalg
