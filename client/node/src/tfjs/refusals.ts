// Programs and tests match the text of some of TensorFlow.js's errors, so the backend keeps it.

import { backend_util as checks, type Tensor as TfTensor, util } from '@tensorflow/tfjs-core';
import type { Attrs } from '../attrs';
import { TensordError } from '../error';
import { elementCount, type Tensor } from '../tensor';
import type { KernelCall } from './call';
import type { Storage } from './storage';
import { tracedOf } from './trace';

/** A refused call's arguments. */
interface Refused {
  attrs: Attrs;
  /** The names of a list's tensors. */
  list(name: string): string[];
  tensor(name: string): TfTensor;
  values(name: string): number[];
}

/** Returns or throws TensorFlow.js's words for the fault, if it has any. */
type Explainer = (call: Refused) => string | undefined;

const EXPLAINERS: Partial<Record<string, Explainer>> = {
  GatherV2(call) {
    const x = call.tensor('x');
    const { axis = 0, batchDims = 0 } = call.attrs as Record<string, number>;
    const gathered = axis < 0 ? axis + x.shape.length : axis;
    const last = x.shape[gathered] - 1;
    const index = call.values('indices').find((value) => value < 0 || value > last);
    if (index !== undefined) return `GatherV2: the index value ${index} is not in [0, ${last}]`;
    checks.segment_util.collectGatherOpShapeInfo(x, call.tensor('indices'), gathered, batchDims);
  },

  RaggedGather(call) {
    const levels = call.list('paramsNestedSplits').map((name) => call.values(name));
    if (levels.length === 0) return;
    const rows = levels[0].length - 1;
    const indices = call.values('indices');
    const at = indices.findIndex((index) => index < 0 || index >= rows);
    if (at >= 0) {
      const { shape } = call.tensor('indices');
      const place = util.indexToLoc(at, shape.length, util.computeStrides(shape));
      return `indices[${place.join()}] = ${indices[at]} is not in [0, ${rows})`;
    }
    const values = call.tensor('paramsDenseValues');
    if (values.shape.length === 0) return 'params.rank must be nonzero';
    return levels
      .map((splits, level) => explainSplits(splits, levels[level + 1]?.length ?? values.shape[0]))
      .find(Boolean);
  },

  RaggedRange(call) {
    const names = ['starts', 'limits', 'deltas'];
    const matrix = names.find((name) => call.tensor(name).shape.length > 1);
    if (matrix) return `${matrix} must be a scalar or vector`;
    if (new Set(names.flatMap((name) => call.tensor(name).shape)).size > 1)
      return 'starts, limits, and deltas must have the same shape';
    // Nothing else can be wrong with it.
    return call.values('deltas').includes(0)
      ? 'Requires delta != 0'
      : `Requires ((limit - start) / delta) <= ${2 ** 31 - 1}`;
  },

  RaggedTensorToTensor(call) {
    const { shape } = call.tensor('values');
    checks.validateDefaultValueShape(call.tensor('defaultValue').shape, shape);
    const types = checks.getRowPartitionTypesHelper(call.attrs.rowPartitionTypes as string[]);
    checks.combineRaggedTensorToTensorShapes(
      checks.getRaggedRank(types),
      call.values('shape'),
      shape,
    );
    return undefined;
  },

  Slice(call) {
    if ([call.attrs.begin as number[]].flat().some((begin) => begin < 0))
      return 'slice() does not support negative begin indexing.';
  },

  SparseFillEmptyRows(call) {
    const [rows] = call.values('denseShape');
    const [count, rank] = call.tensor('indices').shape;
    if (rows === 0 && count > 0)
      return checks.getSparseFillEmptyRowsIndicesDenseShapeMismatch(count);
    const used = call.values('indices').filter((_, i) => i % rank === 0);
    const at = used.findIndex((row) => row < 0 || row >= rows);
    if (at < 0) return;
    return used[at] < 0
      ? checks.getSparseFillEmptyRowsNegativeIndexErrorMessage(at, used[at])
      : checks.getSparseFillEmptyRowsOutOfRangeIndexErrorMessage(at, used[at], rows);
  },

  SparseReshape(call) {
    const from = call.values('inputShape');
    const to = call.values('newShape');
    const negative = to.findIndex((size) => size < -1);
    if (negative >= 0)
      return checks.getSparseReshapeNegativeOutputDimErrorMessage(negative, to[negative]);
    const unknown = to.flatMap((size, axis) => (size === -1 ? [axis] : []));
    if (unknown.length > 1) {
      return checks.getSparseReshapeMultipleNegativeOneOutputDimErrorMessage(
        unknown[0],
        unknown[1],
      );
    }
    const known = to.filter((size) => size !== -1);
    if (unknown.length === 0) {
      if (elementCount(from) === elementCount(to)) return;
      return checks.getSparseReshapeInputOutputMismatchErrorMessage(from, to);
    }
    if (known.includes(0)) return checks.getSparseReshapeEmptyTensorZeroOutputDimErrorMessage();
    if (elementCount(from) % elementCount(known) === 0) return;
    return checks.getSparseReshapeInputOutputMultipleErrorMessage(from, known);
  },

  SparseSegmentMean: explainSegments,
  SparseSegmentSum: explainSegments,

  StringNGrams(call) {
    const splits = call.values('dataSplits');
    const [size] = call.tensor('data').shape;
    if (splits.length === 0) return;
    if (splits[0] !== 0) return `First split value must be 0, got ${splits[0]}`;
    const at = splits.findIndex((split, i) => split < splits[i - 1] || split > size);
    if (at >= 0)
      return `dataSplits[${at}] must be in [${splits[at - 1]}, ${size}], got ${splits[at]}`;
    if (splits.at(-1) !== size)
      return `Last split value must be data size ${size}, got ${splits.at(-1)}`;
  },
};

function explainSplits(splits: number[], items: number): string | undefined {
  if (splits.length === 0) return 'Ragged splits may not be empty';
  if (splits[0] < 0) return 'Ragged splits must be non-negative';
  if (splits.at(-1)! > items) return 'Ragged splits must not point past values';
  if (splits.some((split, i) => split < splits[i - 1]))
    return 'Ragged splits must be sorted in ascending order';
}

function explainSegments(call: Refused): string | undefined {
  const ids = call.values('segmentIds');
  const segments = (ids.at(-1) ?? 0) + 1;
  if (segments <= 0) return checks.getSparseSegmentReductionNegativeSegmentIdsErrorMessage();
  for (const [i, id] of ids.entries()) {
    if (ids[i + 1] === id) continue;
    if (ids[i + 1] < id)
      return checks.getSparseSegmentReductionNonIncreasingSegmentIdsErrorMessage();
    if (id < 0 || id >= segments) {
      return checks.getSparseSegmentReductionSegmentIdOutOfRangeErrorMessage(id, segments);
    }
  }
  const [rows] = call.tensor('data').shape;
  const indices = call.values('indices');
  const at = indices.findIndex((index) => index < 0 || index >= rows);
  if (at >= 0)
    return checks.getSparseSegmentReductionIndicesOutOfRangeErrorMessage(at, indices[at], rows);
}

/**
 * Rewords the server's refusal of a call where programs match TensorFlow.js's text for it. The
 * server's error becomes the cause.
 */
export function explainRefusal(
  call: KernelCall,
  error: unknown,
  read: (storage: Storage) => Tensor,
): unknown {
  const explain = EXPLAINERS[call.kernel.name];
  if (!explain || !(error instanceof TensordError) || error.code !== 'INVALID_ARGUMENT')
    return error;
  const argument = (name: string) => {
    const found = call.args.find((arg) => arg.name === name);
    if (!found || tracedOf(found.storage)) throw error;
    return found;
  };
  let message: string | undefined;
  try {
    message = explain({
      attrs: call.attrs,
      list: (name) => call.args.filter((arg) => arg.declared.name === name).map((arg) => arg.name),
      tensor: (name) => argument(name).tensor as TfTensor,
      values: (name) => Array.from(read(argument(name).storage).data as Int32Array),
    });
  } catch (thrown) {
    if (thrown instanceof TensordError) return thrown;
    message = (thrown as Error).message;
  }
  return message ? new TensordError(error.code, message, { cause: error }) : error;
}
