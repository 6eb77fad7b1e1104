// Where TensorFlow.js programs expect something else than the server's own ways.

import { backend_util as checks, type Tensor as TfTensor } from '@tensorflow/tfjs-core';
import type { Attrs } from '../attrs';
import { TensordError } from '../error';
import { elementCount, type Tensor } from '../tensor';
import type { KernelCall } from './call';
import type { Storage } from './storage';

/** The attributes as the server takes them. Throws for an Einsum that TensorFlow.js would refuse. */
export function translateAttrs({ kernel, args, attrs }: KernelCall): Attrs {
  switch (kernel.name) {
    case 'StaticRegexReplace':
      return typeof attrs.rewrite === 'string'
        ? { ...attrs, rewrite: toRe2Rewrite(attrs.rewrite) }
        : attrs;
    case 'Einsum': {
      const { allDims, idDims } = checks.decodeEinsumEquation(
        attrs.equation as string,
        args.length,
      );
      checks.checkEinsumDimSizes(
        allDims.length,
        idDims,
        args.map(({ tensor }) => tensor as TfTensor),
      );
      return attrs;
    }
    default:
      return attrs;
  }
}

/** JavaScript's `$1`, `$&` and `$$`, and its plain backslash. RE2's `\1` and `\\` stay. */
function toRe2Rewrite(rewrite: string): string {
  return rewrite.replace(/\$[1-9&$]|\\[\d\\]?/g, (match) => {
    if (match === '$$') return '$';
    if (match === '$&') return '\\0';
    if (match === '\\') return '\\\\';
    return `\\${match[1]}`;
  });
}

/** A refused call's arguments. */
interface Refused {
  attrs: Attrs;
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

  RaggedTensorToTensor(call) {
    checks.validateDefaultValueShape(
      call.tensor('defaultValue').shape,
      call.tensor('values').shape,
    );
    return undefined;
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
    if (!found || found.storage.traced) throw error;
    return found;
  };
  let message: string | undefined;
  try {
    message = explain({
      attrs: call.attrs,
      tensor: (name) => argument(name).tensor as TfTensor,
      values: (name) => Array.from(read(argument(name).storage).data as Int32Array),
    });
  } catch (thrown) {
    if (thrown instanceof TensordError) return thrown;
    message = (thrown as Error).message;
  }
  return message ? new TensordError(error.code, message, { cause: error }) : error;
}
