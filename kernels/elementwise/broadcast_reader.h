#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/core/shape.h"
#include "kernels/elementwise/op.h"

namespace tensord::elementwise {

// Presents an input, block by block, as if it had been broadcast to the output's shape. It points
// into the input where it can, and else lays the block out in a buffer. Immutable.
class BroadcastReader {
 public:
  // What one thread keeps from block to block.
  struct Buffer {
    std::byte* data;
    int64_t max_block;
    const std::byte* filled_from;  // If not null, `data` still holds what was made from there.
  };

  // Requires that `input` broadcasts to `output`.
  BroadcastReader(const TensorSpec& input, const Shape& output);

  // Whether the input has an element for each of the output's, and so needs no buffer.
  bool is_dense() const { return axes_.empty(); }

  // The size of a Buffer's data, for a `max_block` of at least kMaxStep.
  int64_t BufferBytes(int64_t max_block) const;

  // A block of at most `count` elements from `begin`, cut short if that saves copying.
  int64_t PreferredCount(int64_t begin, int64_t count) const;

  // The elements for output positions [begin, begin + count), valid until the buffer's next use.
  Operand Read(const std::byte* input, int64_t begin, int64_t count, Buffer& buffer) const {
    return is_dense() ? Operand::Elements(input + begin * element_bytes_)
                      : ReadBroadcast(input, begin, count, buffer);
  }

  // Neighbouring axes are merged where they can be, so broadcast and dense ones alternate.
  struct Axis {
    int64_t size;
    int64_t input_stride;  // 0 if it is broadcast.
    int64_t output_stride;
  };

 private:
  Operand ReadBroadcast(const std::byte* input, int64_t begin, int64_t count, Buffer& buffer) const;

  template <class T>
  Operand ReadAs(const T* input, int64_t begin, int64_t count, Buffer& buffer) const;

  // After how many output elements the input starts again.
  int64_t period() const;

  absl::InlinedVector<Axis, 3> axes_;  // Innermost first.
  int64_t element_bytes_;
};

}  // namespace tensord::elementwise
