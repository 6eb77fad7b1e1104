import { inspect } from 'node:util';

/** What holds the elements of each dtype. */
interface DataOf {
  float32: Float32Array;
  float64: Float64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  /** 0 or 1. */
  bool: Uint8Array;
  /** Bit patterns. */
  float16: Uint16Array;
  /** Bit patterns. */
  bfloat16: Uint16Array;
  /** Real, imaginary, real, ... */
  complex64: Float32Array;
  /** Strings are bytes. */
  string: Uint8Array[];
}

export type DType = keyof DataOf;
type NumericData = DataOf[Exclude<DType, 'string'>];

export interface TensorSpec {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

/** A dense tensor in row-major order. Testing `dtype` narrows the type of `data`. */
export type Tensor = { [D in DType]: { dtype: D; shape: number[]; data: DataOf[D] } }[DType];

type InputData = NumericData | readonly (string | Uint8Array)[];

/** The dtype follows from the data unless it is given. With no shape, the data is a vector. */
export type TensorLike = InputData | { data: InputData; shape?: readonly number[]; dtype?: DType };

/** Each dtype's number in the protocol and its array. The first to use an array is its default. */
export const DTYPES = {
  float32: { number: 1, array: Float32Array },
  float64: { number: 2, array: Float64Array },
  int8: { number: 6, array: Int8Array },
  int16: { number: 5, array: Int16Array },
  int32: { number: 3, array: Int32Array },
  int64: { number: 9, array: BigInt64Array },
  uint8: { number: 4, array: Uint8Array },
  uint16: { number: 17, array: Uint16Array },
  uint32: { number: 22, array: Uint32Array },
  uint64: { number: 23, array: BigUint64Array },
  bool: { number: 10, array: Uint8Array },
  float16: { number: 19, array: Uint16Array },
  bfloat16: { number: 14, array: Uint16Array },
  complex64: { number: 8, array: Float32Array },
  string: { number: 7, array: Array },
} as const;

export const DTYPE_NAMES = Object.keys(DTYPES) as DType[];

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

/** How many entries of `data` make one element. */
export function entriesPerElement(dtype: DType): number {
  return dtype === 'complex64' ? 2 : 1;
}

/** Checks a caller's tensor, which errors call `label`. Numeric data is not copied. */
export function toTensor(label: string, value: TensorLike): Tensor {
  const refuse = (rule: string, got: unknown) =>
    new TypeError(`${label}: ${rule}, got ${inspect(got, { depth: 0, maxArrayLength: 8 })}`);

  const given = value instanceof Object && 'data' in value ? value : { data: value };
  // The tag, unlike instanceof, also knows arrays made in another realm, such as a test runner's.
  const holder = Object.prototype.toString.call(given.data).slice('[object '.length, -1);
  const dtype = given.dtype ?? DTYPE_NAMES.find((name) => DTYPES[name].array.name === holder);
  if (dtype === undefined) throw refuse('expected a typed array or {data, shape}', given.data);
  if (!DTYPE_NAMES.includes(dtype))
    throw refuse(`dtype must be one of ${DTYPE_NAMES.join(', ')}`, dtype);
  if (DTYPES[dtype].array.name !== holder) {
    throw refuse(
      `the data of dtype ${dtype} must be of type ${DTYPES[dtype].array.name}`,
      given.data,
    );
  }

  const count = given.data.length / entriesPerElement(dtype);
  const shape = [...(given.shape ?? [count])];
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    throw refuse('sizes must be integers of at least 0', shape);
  }
  if (elementCount(shape) !== count) {
    throw refuse(`shape [${shape.join()}] needs ${elementCount(shape)} elements`, count);
  }
  if (dtype !== 'string') return { dtype, shape, data: given.data } as Tensor;

  const data = Array.from(given.data as unknown[], (item) => {
    if (typeof item === 'string') return Buffer.from(item);
    if (item instanceof Uint8Array) return item;
    throw refuse('a plain array holds strings (put numbers in a typed array)', item);
  });
  return { dtype, shape, data };
}
