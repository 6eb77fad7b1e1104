import {
  engine,
  type NamedAttrMap,
  type NamedTensorInfoMap,
  type TensorInfo,
} from '@tensorflow/tfjs-core';
import type { Attrs, AttrValue } from '../attrs';
import type * as pb from '../protocol';
import { Arity, type KernelInfo } from '../protocol';
import type { Storage } from './storage';

export interface Argument {
  readonly name: string;
  readonly declared: KernelInfo['inputs'][number];
  readonly tensor: TensorInfo;
  readonly storage: Storage;
}

/** A kernel call in the protocol's terms. */
export interface KernelCall {
  readonly kernel: KernelInfo;
  readonly args: readonly Argument[];
  readonly attrs: Attrs;
}

/** A graph whose outputs have the same dtypes and shapes in every call. */
export interface GraphCall {
  readonly signature: string;
  readonly encoded: pb.Call;
}

/** Keeps what the kernel declares: TensorFlow.js's gradients and graph executor pass on more. */
export function bindCall(
  kernel: KernelInfo,
  inputs: NamedTensorInfoMap | undefined,
  givenAttrs: NamedAttrMap | undefined,
  storageOf: (tensor: TensorInfo) => Storage,
): KernelCall {
  const args: Argument[] = [];
  for (const declared of kernel.inputs) {
    const given = declared.name === '' ? inputs : inputs?.[declared.name];
    if (given == null) continue;
    if (declared.arity === Arity.List) {
      const prefix = declared.name === '' ? '' : `${declared.name}.`;
      Object.values(given as NamedTensorInfoMap).forEach((tensor, i) => {
        args.push({ name: prefix + i, declared, tensor: tensor!, storage: storageOf(tensor!) });
      });
    } else {
      const tensor = given as TensorInfo;
      args.push({ name: declared.name, declared, tensor, storage: storageOf(tensor) });
    }
  }
  const attrs: Record<string, AttrValue> = {};
  for (const { name } of kernel.attrs) {
    if (givenAttrs?.[name] != null) attrs[name] = givenAttrs[name] as AttrValue;
  }
  return { kernel, args, attrs };
}

/**
 * Calls with the same signature have outputs of the same dtypes and shapes. They also succeed alike,
 * but for computed values, such as indices: checking those would wait for all the work before them.
 * Under a gradient they are checked, or an optimizer would replace its weights with the failure.
 */
export function signatureOf({ kernel, args, attrs }: KernelCall): string {
  let signature = kernel.name;
  for (const name in attrs) signature += ` ${name}=${spell(attrs[name])}`;
  for (const { name, declared, tensor, storage } of args) {
    signature += ` ${name}:${tensor.dtype}[${tensor.shape.join()}]`;
    const valuesMatter =
      declared.valuesMatter ||
      (declared.integerValuesMatter && args.every((arg) => arg.tensor.dtype !== 'float32'));
    if (!valuesMatter) continue;
    const isChecked =
      kernel.dataDependentShape || !storage.isComputed || engine().state.gradientDepth > 0;
    if (isChecked) signature += storage.fingerprint;
  }
  return signature;
}

/** Unlike JSON, keeps NaN, the infinities and -0 apart. */
function spell(value: AttrValue): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : `${value}`;
  let list = '[';
  for (let i = 0; i < value.length; i++) list += `${spell(value[i])},`;
  return `${list}]`;
}
