#include "kernels/elementwise/broadcast_reader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace tensord::elementwise {
namespace {

using Axis = BroadcastReader::Axis;

// Short rows are written with stores of this size, which run over into the next row. A buffer has
// room for the last one.
constexpr int64_t kStoreBytes = 16;
constexpr int64_t kBufferAlignment = 64;

// Rows of this many elements are worth a block of their own.
constexpr int64_t kLongRow = 512;

template <class T>
using Store = std::array<T, kStoreBytes / sizeof(T)>;

template <int kTimes, class T>
void RepeatEachFixed(const T* __restrict input, int64_t count, T* __restrict output) {
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kTimes; ++j) output[i * kTimes + j] = input[i];
  }
}

// a b c -> a a b b c c
template <class T>
void RepeatEach(const T* input, int64_t count, int64_t times, T* output) {
  if (times == 2) return RepeatEachFixed<2>(input, count, output);
  if (times == 3) return RepeatEachFixed<3>(input, count, output);
  for (int64_t i = 0; i < count; ++i, output += times) {
    Store<T> store;
    store.fill(input[i]);
#pragma GCC unroll 4
    for (int64_t j = 0; j < times; j += store.size()) std::memcpy(output + j, &store, kStoreBytes);
  }
}

// Repeats the first `length` elements of `output` until there are `total`.
template <class T>
void RepeatAll(int64_t length, int64_t total, T* output) {
  Store<T> store;
  if (length <= std::ssize(store)) {
    std::memcpy(&store, output, kStoreBytes);
    for (int64_t i = length; i < total; i += length) std::memcpy(output + i, &store, kStoreBytes);
    return;
  }
  for (; length < total; length *= 2) {
    std::copy_n(output, std::min(length, total - length), output + length);
  }
}

// Writes `rows` whole steps along `axes[axis]`.
template <class T>
void ExpandRows(const Axis* axes, int axis, const T* input, int64_t rows, T* output) {
  const auto [size, input_stride, length] = axes[axis];
  if (axis == 0 && input_stride == 0) {
    RepeatEach(input, 1, rows, output);
  } else if (axis == 0) {
    std::copy_n(input, rows, output);
  } else if (input_stride == 0) {
    ExpandRows(axes, axis - 1, input, axes[axis - 1].size, output);
    RepeatAll(length, rows * length, output);
  } else if (axis == 1) {
    RepeatEach(input, rows, length, output);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      ExpandRows(axes, axis - 1, input + row * input_stride, axes[axis - 1].size,
                 output + row * length);
    }
  }
}

// Writes elements [begin, begin + count) of what `axes[0..axis]` span.
template <class T>
void Expand(const Axis* axes, int axis, const T* input, int64_t begin, int64_t count, T* output) {
  const auto [size, input_stride, length] = axes[axis];
  while (count > 0) {
    const T* row = input + begin / length * input_stride;
    const int64_t skipped = begin % length;
    int64_t written = 0;
    if (skipped == 0 && count >= length) {
      ExpandRows(axes, axis, row, count / length, output);
      written = count - count % length;
    } else {
      written = std::min(count, length - skipped);
      Expand(axes, axis - 1, row, skipped, written, output);
    }
    begin += written;
    count -= written;
    output += written;
  }
}

}  // namespace

BroadcastReader::BroadcastReader(const TensorSpec& input, const Shape& output)
    : element_bytes_(ElementBytes(input.dtype)) {
  if (input.num_elements() == output.num_elements() || output.num_elements() == 0) return;
  int64_t input_stride = 1;
  int64_t output_stride = 1;
  for (int from_end = 1; from_end <= output.rank(); ++from_end) {
    const int64_t size = output.dim(-from_end);
    if (size == 1) continue;
    const bool is_broadcast = from_end > input.rank() || input.dim(-from_end) == 1;
    if (!axes_.empty() && is_broadcast == (axes_.back().input_stride == 0)) {
      axes_.back().size *= size;
    } else {
      axes_.push_back({size, is_broadcast ? 0 : input_stride, output_stride});
    }
    if (!is_broadcast) input_stride *= size;
    output_stride *= size;
  }
}

int64_t BroadcastReader::period() const {
  const Axis& outermost = axes_.back();
  return outermost.output_stride * (outermost.input_stride == 0 ? 1 : outermost.size);
}

int64_t BroadcastReader::BufferBytes(int64_t max_block) const {
  if (is_dense()) return 0;
  const int64_t elements = period() == 1 ? kMaxStep : max_block + std::min(period(), max_block);
  return CeilDiv(elements * element_bytes_ + kStoreBytes, kBufferAlignment) * kBufferAlignment;
}

int64_t BroadcastReader::PreferredCount(int64_t begin, int64_t count) const {
  if (axes_.size() < 2 || axes_[0].size < kLongRow) return count;
  return std::min(count, axes_[0].size - begin % axes_[0].size);
}

template <class T>
Operand BroadcastReader::ReadAs(const T* input, int64_t begin, int64_t count,
                                Buffer& buffer) const {
  T* const output = reinterpret_cast<T*>(buffer.data);
  const auto needs_filling_from = [&buffer](const T* source) {
    const auto* bytes = reinterpret_cast<const std::byte*>(source);
    return std::exchange(buffer.filled_from, bytes) != bytes;
  };
  const auto repeated = [&](const T* element) {
    if (needs_filling_from(element)) std::fill_n(output, kMaxStep, *element);
    return Operand::Repeated(output);
  };
  const int outermost = static_cast<int>(axes_.size()) - 1;
  if (outermost == 0) return repeated(input);

  // A short pattern is laid out once, long enough for a block to start anywhere in it.
  const int64_t row = axes_[0].size;
  if (const int64_t length = period(); length <= buffer.max_block && row < kLongRow) {
    if (needs_filling_from(input)) {
      const int64_t total = axes_.back().size * axes_.back().output_stride;
      Expand(axes_.data(), outermost, input, 0, std::min(total, length + buffer.max_block), output);
    }
    return Operand::Elements(output + begin % length);
  }

  if (const int64_t column = begin % row; column + count <= row) {
    int64_t rows = begin / row;
    for (int axis = 1; axis < outermost; ++axis) {
      input += rows % axes_[axis].size * axes_[axis].input_stride;
      rows /= axes_[axis].size;
    }
    input += rows * axes_.back().input_stride;
    return axes_[0].input_stride == 0 ? repeated(input) : Operand::Elements(input + column);
  }

  buffer.filled_from = nullptr;
  Expand(axes_.data(), outermost, input, begin, count, output);
  return Operand::Elements(output);
}

Operand BroadcastReader::ReadBroadcast(const std::byte* input, int64_t begin, int64_t count,
                                       Buffer& buffer) const {
  switch (element_bytes_) {
    case 1:
      return ReadAs(reinterpret_cast<const uint8_t*>(input), begin, count, buffer);
    case 2:
      return ReadAs(reinterpret_cast<const uint16_t*>(input), begin, count, buffer);
    case 4:
      return ReadAs(reinterpret_cast<const uint32_t*>(input), begin, count, buffer);
    case 8:
      return ReadAs(reinterpret_cast<const uint64_t*>(input), begin, count, buffer);
    default:
      return ReadAs(reinterpret_cast<const std::array<uint64_t, 2>*>(input), begin, count, buffer);
  }
}

}  // namespace tensord::elementwise
