// Sparse, ragged and string kernels.

import { type Call, type CallMakers, ints, type Random, range } from './random';

function segments(r: Random): Call {
  const shape = r.shape(2);
  const indices = r.ints([shape[0]], 0, shape[0] - 1);
  const segmentIds = ints(r.splits(shape[0] - 1, 2).map((end) => end >> 2));
  return { inputs: { data: r.floats(shape), indices, segmentIds } };
}

/** A matrix with a third of its places filled. */
function sparse(r: Random) {
  const shape = r.shape(2);
  const count = Math.ceil((shape[0] * shape[1]) / 3);
  const indices = r.places(count, shape);
  return { shape, indices, values: r.floats([count]), defaultValue: r.floats([]) };
}

export const IRREGULAR: CallMakers = {
  SparseSegmentMean: segments,
  SparseSegmentSum: segments,
  SparseToDense(r) {
    const { shape, indices, values, defaultValue } = sparse(r);
    const inputs = { sparseIndices: indices, sparseValues: values, defaultValue };
    return { inputs, attrs: { outputShape: shape } };
  },
  SparseFillEmptyRows(r) {
    const { shape, ...inputs } = sparse(r);
    return { inputs: { ...inputs, denseShape: ints([shape[0] + 2, shape[1]]) } };
  },
  SparseReshape(r) {
    const { shape, indices } = sparse(r);
    const newShape = ints([shape[1], 1, -1]);
    return { inputs: { inputIndices: indices, inputShape: ints(shape), newShape } };
  },
  RaggedGather(r) {
    const outer = r.splits(r.count(12), 4);
    const inner = r.splits(outer.at(-1)!, 4);
    const inputs = {
      paramsNestedSplits: [ints(outer), ints(inner)],
      paramsDenseValues: r.floats([inner.at(-1)!, 3]),
      indices: r.ints([outer.length], 0, outer.length - 2),
    };
    return { inputs, attrs: { outputRaggedRank: 2 } };
  },
  RaggedRange(r) {
    const rows = [r.count(8)];
    const [starts, limits] = [r.ints(rows, -9, 9), r.ints(rows, 0, 30)];
    return { inputs: { starts, limits, deltas: r.ints(rows, 1, 3) } };
  },
  RaggedTensorToTensor(r) {
    const splits = r.splits(r.count(8), 6);
    const inputs = {
      shape: ints([-1, r.pick(-1, 4), 2]),
      values: r.floats([splits.at(-1)!, 2]),
      defaultValue: r.floats([]),
      rowPartitionTensors: [ints(splits)],
    };
    return { inputs, attrs: { rowPartitionTypes: ['ROW_SPLITS'] } };
  },
  // For strings the size counts characters.
  StaticRegexReplace: (r) => ({
    inputs: { x: r.strings([r.count(5)]) },
    attrs: { pattern: r.pick('a+', '(b|c) '), rewrite: '<$&>', replaceGlobal: r.flag() },
  }),
  StringNGrams(r) {
    const splits = r.splits(r.count(15), 6);
    const attrs = {
      separator: '|',
      nGramWidths: range(r.int(1, 2)).map(() => r.int(1, 4)),
      leftPad: '<',
      rightPad: '>',
      padWidth: r.int(-1, 2),
      preserveShortSequences: r.flag(),
    };
    return { inputs: { data: r.strings([splits.at(-1)!]), dataSplits: ints(splits) }, attrs };
  },
  StringSplit: (r) => ({
    inputs: {
      input: r.strings([r.count(5)]),
      delimiter: { dtype: 'string', shape: [], values: [r.pick(' ', ', ', '')] },
    },
    attrs: { skipEmpty: r.flag() },
  }),
  StringToHashBucketFast: (r) => ({
    inputs: { input: r.strings([r.count(5)]) },
    attrs: { numBuckets: r.int(1, 9999) },
  }),
};
