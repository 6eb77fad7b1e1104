// Kernels that move or pick elements.

import { type Call, type CallMakers, ints, product, type Random, range } from './random';

const ofAnyX = (r: Random): Call => ({ inputs: { x: r.numbers(r.shape()) } });

/** An image whose padded sides are multiples of `blockShape`. */
function blocks(r: Random) {
  const [batch, height, width, channels] = r.shape(4);
  const blockShape = [r.int(1, 3), r.int(1, 3)];
  const margins = blockShape.map((block) => [r.int(0, block - 1), 0]);
  const sides = [height, width].map((side, i) => Math.ceil(side / blockShape[i]));
  return { batch, channels, blockShape, margins, sides };
}

function scattered(r: Random) {
  const shape = r.shape(r.int(1, 5));
  const depth = r.int(1, shape.length);
  const count = Math.ceil(product(shape.slice(0, depth)) / 2);
  const indices = r.places(count, shape.slice(0, depth));
  return { shape, indices, updates: r.floats([count, ...shape.slice(depth)]) };
}

function bins(r: Random, shape: number[]) {
  const size = r.int(1, 200);
  const weights = r.floats(r.flag() ? shape : [0]);
  return { inputs: { x: r.ints(shape, 0, size + 2), weights }, attrs: { size } };
}

export const MOVEMENT: CallMakers = {
  Identity: ofAnyX,
  OnesLike: ofAnyX,
  ZerosLike: ofAnyX,
  Fill: (r) => ({ inputs: {}, attrs: { shape: r.shape(), value: 7, dtype: 'float32' } }),
  Range: (r) => ({
    inputs: {},
    attrs: { start: -3, stop: r.count() * 2, step: 2, dtype: 'int32' },
  }),
  // The CPU backend adds up its steps, so they must be exact.
  LinSpace(r) {
    const steps = r.count();
    return { inputs: {}, attrs: { start: 0, stop: steps / 4, num: steps + 1 } };
  },
  BroadcastArgs(r) {
    const shape = r.shape();
    return { inputs: { s0: ints(r.broadcastable(shape)), s1: ints(shape) } };
  },
  Reshape(r) {
    const shape = r.shape();
    return {
      inputs: { x: r.numbers(shape) },
      attrs: { shape: [-1, ...r.shuffled(shape).slice(1)] },
    };
  },
  ExpandDims: (r) => ({ inputs: { input: r.numbers(r.shape(3)) }, attrs: { dim: r.int(-4, 3) } }),
  Transpose(r) {
    const shape = r.shape(r.int(2, 6));
    return { inputs: { x: r.numbers(shape) }, attrs: { perm: r.shuffled(range(shape.length)) } };
  },
  Reverse(r) {
    const shape = r.shape();
    return { inputs: { x: r.numbers(shape) }, attrs: { dims: r.axes(shape.length) } };
  },
  Tile(r) {
    const shape = r.shape(r.int(1, 4));
    return {
      inputs: { x: r.numbers(shape) },
      attrs: { reps: shape.map(() => r.pick(1, 1, 2, 3)) },
    };
  },
  Slice(r) {
    const shape = r.shape(r.int(2, 6));
    const begin = shape.map((size) => Math.min(r.int(0, 2), size - 1));
    const size = shape.map((all, i) => r.pick(-1, Math.ceil((all - begin[i]) * 0.9)));
    return { inputs: { x: r.numbers(shape) }, attrs: { begin, size } };
  },
  StridedSlice(r) {
    const shape = r.shape(r.int(1, 5));
    const strides = shape.map(() => r.pick(1, 1, 2, -1, -3));
    const begin = strides.map((stride) => (stride > 0 ? r.int(0, 1) : -1));
    const end = strides.map((stride, i) => (stride > 0 ? shape[i] : 0));
    const masks = { beginMask: r.int(0, 31), endMask: r.int(0, 31), newAxisMask: 0 };
    const attrs = { begin, end, strides, ...masks, ellipsisMask: 0, shrinkAxisMask: 0 };
    return { inputs: { x: r.numbers(shape) }, attrs };
  },
  Concat(r) {
    const shape = r.shape();
    const axis = r.int(0, shape.length - 1);
    const inputs = range(r.int(2, 4)).map((i) => r.floats(shape.with(axis, shape[axis] + i)));
    return { inputs, attrs: { axis } };
  },
  Pack(r) {
    const shape = r.shape(r.int(1, 5));
    const inputs = range(r.int(2, 3)).map(() => r.floats(shape));
    return { inputs, attrs: { axis: r.int(0, shape.length) } };
  },
  Unpack(r) {
    const shape = r.shape(r.int(2, 5), 3);
    return { inputs: { value: r.numbers(shape) }, attrs: { axis: r.int(1, shape.length - 1) } };
  },
  SplitV(r) {
    const shape = r.shape(r.int(1, 4), 6);
    const numOrSizeSplits = r.pick<number | number[]>(2, 3, [1, -1, 2]);
    return { inputs: { x: r.numbers(shape) }, attrs: { numOrSizeSplits, axis: shape.length - 1 } };
  },
  PadV2(r) {
    const shape = r.shape(r.int(1, 5));
    const paddings = shape.map(() => [r.int(0, 2), r.int(0, 2)]);
    return { inputs: { x: r.numbers(shape) }, attrs: { paddings, constantValue: 3 } };
  },
  MirrorPad(r) {
    const shape = r.shape(r.int(1, 5));
    const paddings = shape.map((size) => range(2).map(() => Math.min(r.int(0, 3), size - 1)));
    const mode = r.pick('reflect', 'symmetric');
    return { inputs: { x: r.numbers(shape) }, attrs: { paddings, mode } };
  },
  SpaceToBatchND(r) {
    const { batch, channels, blockShape, margins, sides } = blocks(r);
    const [height, width] = sides.map((side, i) => side * blockShape[i] - margins[i][0]);
    const x = r.numbers([batch, height, width, channels]);
    return { inputs: { x }, attrs: { blockShape, paddings: margins } };
  },
  BatchToSpaceND(r) {
    const { batch, channels, blockShape, margins, sides } = blocks(r);
    const x = r.numbers([batch * product(blockShape), ...sides, channels]);
    return { inputs: { x }, attrs: { blockShape, crops: margins } };
  },
  DepthToSpace(r) {
    const blockSize = r.int(2, 3);
    const x = r.floats(r.shape(3, blockSize ** 2 * r.int(1, 9)));
    return { inputs: { x }, attrs: { blockSize, dataFormat: 'NHWC' } };
  },
  Diag: (r) => ({ inputs: { x: r.numbers([Math.ceil(r.count() ** 0.5)]) } }),
  OneHot(r) {
    const depth = r.int(2, 40);
    const attrs = { depth, onValue: 3, offValue: -1, dtype: 'int32' };
    return { inputs: { indices: r.ints([r.count(depth)], -1, depth) }, attrs };
  },
  GatherV2(r) {
    const shape = r.shape(r.int(1, 5));
    const axis = r.int(0, shape.length - 1);
    const batchDims = r.int(0, axis);
    const indices = r.ints(shape.slice(0, batchDims).concat(shape[axis]), 0, shape[axis] - 1);
    return { inputs: { x: r.numbers(shape), indices }, attrs: { axis, batchDims } };
  },
  GatherNd(r) {
    const { shape, indices } = scattered(r);
    return { inputs: { params: r.numbers(shape), indices } };
  },
  ScatterNd(r) {
    const { shape, ...inputs } = scattered(r);
    return { inputs, attrs: { shape } };
  },
  TensorScatterUpdate(r) {
    const { shape, ...inputs } = scattered(r);
    return { inputs: { tensor: r.floats(shape), ...inputs } };
  },
  UnsortedSegmentSum(r) {
    const shape = r.shape(r.int(1, 2));
    const numSegments = r.int(1, 9);
    const segmentIds = r.ints([shape[0]], -1, numSegments - 1);
    return { inputs: { x: r.floats(shape), segmentIds }, attrs: { numSegments } };
  },
  Bincount: (r) => bins(r, r.shape(1)),
  DenseBincount(r) {
    const { inputs, attrs } = bins(r, r.shape(r.int(1, 2)));
    // The CPU backend ignores binaryOutput for a vector.
    const binaryOutput = inputs.x.shape.length === 2 && r.flag();
    return { inputs, attrs: { ...attrs, binaryOutput } };
  },
  SearchSorted(r) {
    const [rows, length] = r.shape(2);
    const sortedSequence = r.ints([rows, length], 0, 2);
    const sorted = sortedSequence.values as Int32Array;
    for (let i = 0; i < sorted.length; i++) if (i % length > 0) sorted[i] += sorted[i - 1];
    const values = r.ints([rows, length], -1, length);
    return { inputs: { sortedSequence, values }, attrs: { side: r.pick('left', 'right') } };
  },
  Unique(r) {
    const x = r.flag() ? r.ints(r.shape(1), 0, 999) : r.ints(r.shape(1, 3), 0, 5);
    return { inputs: { x }, attrs: { axis: 0 } };
  },
};
