import { type CallMakers, type Data, type Random, range } from './random';

const each = (names: string, make: CallMakers[string]): CallMakers =>
  Object.fromEntries(names.split(' ').map((name) => [name, make]));

const unary = (names: string, low: number, high: number) =>
  each(names, (r) => ({ inputs: { x: r.floats(r.shape(), low, high) } }));

/** The second operand broadcasts to the first, or the first to the second. */
const binary = (names: string, make: (r: Random, shape: number[], second: boolean) => Data) =>
  each(names, (r) => {
    const shape = r.shape();
    const [a, b] = r.shuffled([shape, r.broadcastable(shape)]);
    return { inputs: { a: make(r, a, false), b: make(r, b, true) } };
  });

export const ELEMENTWISE: CallMakers = {
  ...unary('Asinh Atan Ceil Cos Cosh Elu Erf Exp Expm1 Floor Reciprocal Relu6 Round', -8, 8),
  ...unary('Selu Sigmoid Sin Sinh Softplus Tan Tanh', -8, 8),
  ...unary('Acos Asin Atanh', -1.1, 1.1),
  ...unary('Acosh Log Log1p Rsqrt Sqrt', -2, 50),
  ...each('Abs Neg Relu Sign Square', (r) => ({ inputs: { x: r.numbers(r.shape()) } })),
  ...each('IsFinite IsInf IsNan', (r) => {
    const x = r.floats(r.shape());
    const special = [NaN, Infinity, -Infinity];
    x.values = (x.values as Float32Array).map((value) => special[Math.floor(value * 4)] ?? value);
    return { inputs: { x } };
  }),
  // TensorFlow.js casts before it calls these.
  ...binary('Add Maximum Minimum Multiply Sub', (r, shape) => r.numbers(shape, r.dtype)),
  ...binary('Atan2 RealDiv SquaredDifference', (r, shape) => r.floats(shape)),
  ...binary('Equal Greater GreaterEqual Less LessEqual NotEqual', (r, shape) => r.numbers(shape)),
  ...binary('FloorDiv Mod', (r, shape, second) => r.ints(shape, second ? 1 : -99, 99)),
  ...binary('BitwiseAnd', (r, shape) => r.ints(shape, -999, 999)),
  ...binary('LogicalAnd LogicalOr', (r, shape) => r.bools(shape)),
  ...binary('Pow', (r, shape, second) => r.floats(shape, second ? -2 : 0.1, 3)),
  ...each('Real Imag', (r) => ({ inputs: { input: r.complex(r.shape()) } })),
  ...each('LeakyRelu Step', (r) => ({
    inputs: { x: r.floats(r.shape()) },
    attrs: { alpha: r.pick(0, 0.2, -3) },
  })),
  AddN(r) {
    const shape = r.shape();
    return { inputs: range(r.int(2, 4)).map(() => r.floats(shape)) };
  },
  Cast(r) {
    const x = r.numbers(r.shape());
    const other = x.dtype === 'int32' ? 'float32' : 'int32';
    return { inputs: { x }, attrs: { dtype: r.pick('bool', other) } };
  },
  ClipByValue: (r) => ({
    inputs: { x: r.numbers(r.shape()) },
    attrs: { clipValueMin: -1, clipValueMax: r.int(0, 3) },
  }),
  Complex(r) {
    const shape = r.shape();
    return { inputs: { real: r.floats(shape), imag: r.floats(shape) } };
  },
  ComplexAbs: (r) => ({ inputs: { x: r.complex(r.shape()) } }),
  EluGrad(r) {
    const shape = r.shape();
    return { inputs: { dy: r.floats(shape), y: r.floats(shape, -1, 2) } };
  },
  LogicalNot: (r) => ({ inputs: { x: r.bools(r.shape()) } }),
  Prelu(r) {
    const shape = r.shape();
    return { inputs: { x: r.floats(shape), alpha: r.floats(r.broadcastable(shape)) } };
  },
  // The CPU backend broadcasts wrongly here.
  Select(r) {
    const shape = r.shape();
    return { inputs: { condition: r.bools(shape), t: r.floats(shape), e: r.floats(shape) } };
  },
};
