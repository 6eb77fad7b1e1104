// Random valid calls of every kernel, for the differential test and the benchmark. They stay clear
// of what TensorFlow.js's CPU backend gets wrong.

import * as tf from '@tensorflow/tfjs';
import { ALONG_AXES } from './along-axes';
import { ELEMENTWISE } from './elementwise';
import { IMAGES } from './images';
import { IRREGULAR } from './irregular';
import { MOVEMENT } from './movement';
import type { Call, CallMakers, Data } from './random';

export const CALLS: CallMakers = {
  ...ELEMENTWISE,
  ...ALONG_AXES,
  ...MOVEMENT,
  ...IMAGES,
  ...IRREGULAR,
};

function toTensor({ dtype, shape, values }: Data): tf.Tensor {
  if (dtype !== 'complex64') return tf.tensor(values.slice(), shape, dtype);
  const half = values.length / 2;
  return tf.complex(tf.tensor(values.slice(0, half), shape), tf.tensor(values.slice(half), shape));
}

/** Puts the inputs on the current backend, and returns what runs the kernel on them. */
export function prepare(kernel: string, { inputs, attrs = {} }: Call): () => tf.Tensor[] {
  const convert = (data: Data | Data[]) =>
    Array.isArray(data) ? data.map(toTensor) : toTensor(data);
  const tensors = Array.isArray(inputs)
    ? convert(inputs)
    : Object.fromEntries(Object.entries(inputs).flatMap(([k, v]) => (v ? [[k, convert(v)]] : [])));
  return () =>
    [tf.engine().runKernel(kernel, tensors as tf.NamedTensorMap, attrs as tf.NamedAttrMap)].flat();
}

export function describeCall({ inputs, attrs }: Call): string {
  const brief = (_: string, value: Partial<Data> | undefined) =>
    value?.dtype && value.values && value.shape ? `${value.dtype}[${value.shape.join()}]` : value;
  return JSON.stringify({ inputs, attrs }, brief).replaceAll('"', '');
}
