// Reductions, scans, normalisation, products and Fourier transforms.

import { type Call, type CallMakers, type Data, type Random, range } from './random';

const reduction =
  (make: (r: Random, shape: number[]) => Data, axisName = 'axis') =>
  (r: Random): Call => {
    const shape = r.shape();
    const attrs = { [axisName]: r.axes(shape.length).sort(), keepDims: r.flag() };
    return { inputs: { x: make(r, shape) }, attrs };
  };

const anyNumbers = (r: Random, shape: number[]) => r.numbers(shape);
const nearOne = (r: Random, shape: number[]) => r.floats(shape, 0.999, 1.001);

function argExtreme(r: Random): Call {
  const shape = r.shape();
  return { inputs: { x: r.numbers(shape) }, attrs: { axis: r.int(0, shape.length - 1) } };
}

const scan = (make: typeof nearOne) => (r: Random) => {
  const shape = r.shape(r.int(2, 6));
  const attrs = { axis: r.int(0, shape.length - 1), exclusive: r.flag(), reverse: r.flag() };
  return { inputs: { x: make(r, shape) }, attrs };
};

function matrices(r: Random) {
  const side = () => r.int(1, Math.min(Math.ceil(r.size ** 0.5), 160));
  const [m, k, n] = [side(), side(), side()];
  const batch = r.count(Math.max(m * k, m * n));
  const attrs = { transposeA: r.flag(), transposeB: r.flag() };
  const a = r.floats(attrs.transposeA ? [batch, k, m] : [batch, m, k]);
  const b = r.floats([r.pick(1, batch), ...(attrs.transposeB ? [n, k] : [k, n])]);
  return { inputs: { a, b }, attrs, n };
}

/** The inputs and attributes that add a bias and an activation to `channels` channels. */
export function epilogue(r: Random, channels: number) {
  const activation = r.pick('linear', 'relu', 'relu6', 'elu', 'leakyrelu', 'prelu', 'sigmoid');
  const inputs = {
    bias: r.flag() ? r.floats([channels]) : undefined,
    preluActivationWeights: activation === 'prelu' ? r.floats([channels]) : undefined,
  };
  return { inputs, attrs: { activation, leakyreluAlpha: 0.3 } };
}

const localResponse = (r: Random) => ({
  depthRadius: r.int(0, 5),
  bias: 1.5,
  alpha: 0.3,
  beta: r.pick(0.5, 0.75, 1),
});

/** The CPU backend is quadratic in a length that is no power of two. */
const fourier = (r: Random): Call => ({
  inputs: { input: r.complex(r.shape(1, r.pick(1, 2, 7, 12, 31, 64, 256))) },
});

export const ALONG_AXES: CallMakers = {
  All: reduction((r, shape) => r.bools(shape, 0.99)),
  Any: reduction((r, shape) => r.bools(shape, 0.01)),
  Max: reduction(anyNumbers, 'reductionIndices'),
  Min: reduction(anyNumbers),
  Sum: reduction(anyNumbers),
  Mean: reduction(anyNumbers),
  Prod: reduction(nearOne),
  ArgMax: argExtreme,
  ArgMin: argExtreme,
  Cumsum: scan(anyNumbers),
  Cumprod: scan(nearOne),
  Softmax: (r) => ({ inputs: { logits: r.floats(r.shape(), -9, 9) }, attrs: { dim: -1 } }),
  TopK(r) {
    const shape = r.shape(r.int(2, 4));
    return { inputs: { x: r.numbers(shape) }, attrs: { k: r.int(1, shape.at(-1)!), sorted: true } };
  },
  // Draws are each backend's own, so one outcome of each row has all the weight.
  Multinomial(r) {
    const [rows, outcomes] = r.shape(2);
    const logits = r.floats([rows, outcomes + 1], -1, 1);
    for (const row of range(rows)) logits.values[row * (outcomes + 1) + (row % outcomes)] = 99;
    return { inputs: { logits }, attrs: { numSamples: r.int(1, 9), seed: 1, normalized: false } };
  },
  FusedBatchNorm(r) {
    const shape = r.shape(4);
    const perChannel = (low: number) => r.floats(shape.slice(-1), low);
    const [mean, variance] = [perChannel(-2), perChannel(0.1)];
    const optional = r.flag() ? { scale: perChannel(-2), offset: perChannel(-2) } : {};
    const inputs = { x: r.floats(shape), mean, variance, ...optional };
    return { inputs, attrs: { varianceEpsilon: 0.01 } };
  },
  LRN: (r) => ({ inputs: { x: r.floats(r.shape(4)) }, attrs: localResponse(r) }),
  LRNGrad(r) {
    const shape = r.shape(4);
    const inputs = { x: r.floats(shape), y: r.floats(shape), dy: r.floats(shape) };
    return { inputs, attrs: localResponse(r) };
  },
  BatchMatMul: matrices,
  _FusedMatMul(r) {
    const { inputs, attrs, n } = matrices(r);
    const after = epilogue(r, n);
    return { inputs: { ...inputs, ...after.inputs }, attrs: { ...attrs, ...after.attrs } };
  },
  Einsum(r) {
    const equation = r.pick('ij,jk->ik', 'ijk,ikl->ijl', 'ij,ij->i', 'ij,k->ijk', 'ijk->ki');
    const sizes: Record<string, number> = { j: r.int(1, 13), k: r.int(1, 13), l: r.int(1, 5) };
    sizes.i = r.count(sizes.j * sizes.k);
    const operands = equation.split('->')[0].split(',');
    return {
      inputs: operands.map((axes) => r.floats([...axes].map((axis) => sizes[axis]))),
      attrs: { equation },
    };
  },
  FFT: fourier,
  IFFT: fourier,
};
