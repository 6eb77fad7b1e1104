// What a server says about itself.

import { type AttrValue, decodeValue } from './attrs';
import { decodeDType, decodeShape } from './codec';
import { Arity, decode, type GraphInput, toNumber } from './protocol';
import { type DType, DTYPE_NAMES, DTYPES } from './tensor';

export interface KernelInfo {
  name: string;
  doc: string;
  family: string;
  /** A list is given as "name.0", "name.1", ..., or as "0", "1", ... if its name is empty. */
  inputs: { name: string; arity: 'required' | 'optional' | 'list'; dtypes: DType[] }[];
  attrs: { name: string; type: string; required: boolean; defaultValue: AttrValue; doc: string }[];
  /** Empty for a kernel with any number of outputs. */
  outputs: string[];
}

/** A model's input or output, as far as the server knows it. A size of -1 is any size. */
export interface ValueInfo {
  name: string;
  dtype?: DType;
  shape?: number[];
}

export interface ModelInfo {
  name: string;
  /** The highest that is served, which is the one that runs. */
  version: number;
  inputs: ValueInfo[];
  outputs: string[];
  /** For each of `outputs`. */
  outputTypes: ValueInfo[];
  /** The SHA-256 of the model's file. */
  digest: string;
}

/** By their numbers in the protocol. */
const PROBLEM_KINDS = ['unknown', 'loading', 'failed', 'unloaded', 'ignored'] as const;

/** Something in the model folder that is not served as it lies there. */
export interface ModelProblem {
  name: string;
  /** Empty if it is about all of them. */
  version: string;
  kind: (typeof PROBLEM_KINDS)[number];
  reason: string;
}

export interface ServerInfo {
  version: string;
  workers: number;
  simdTarget: string;
  memoryLimitBytes: number;
  memoryUsedBytes: number;
  /** Of one call. Larger tensors go through a session. */
  maxRequestBytes: number;
  /** How many are open. */
  sessions: number;
}

const ARITIES = {
  [Arity.Required]: 'required',
  [Arity.Optional]: 'optional',
  [Arity.List]: 'list',
} as const;

/** @internal */
export function decodeKernels(response: Uint8Array): KernelInfo[] {
  return decode('ListKernelsResponse', response).kernels.map(
    ({ name, doc, family, inputs, attrs, outputs }) => ({
      name,
      doc,
      family,
      inputs: inputs.map(({ name, arity, dtypes, moreDtypes }) => ({
        name,
        arity: ARITIES[arity],
        dtypes: DTYPE_NAMES.filter((it) => [...dtypes, ...moreDtypes].includes(DTYPES[it].number)),
      })),
      attrs: attrs.map(({ name, type, required, defaultValue, doc }) => ({
        name,
        type,
        required,
        defaultValue: decodeValue(defaultValue),
        doc,
      })),
      outputs,
    }),
  );
}

/** @internal */
export function decodeModels(response: Uint8Array): ModelInfo[] {
  return decode('ListModelsResponse', response).models.map((model) => ({
    name: model.name,
    version: toNumber(model.version),
    inputs: model.inputs.map(decodeValueInfo),
    outputs: model.outputs,
    outputTypes: model.outputTypes.map(decodeValueInfo),
    digest: model.digest,
  }));
}

function decodeValueInfo({ name, dtype, shape }: GraphInput): ValueInfo {
  return {
    name,
    ...(dtype !== 0 && { dtype: decodeDType(dtype) }),
    ...(shape && { shape: decodeShape(shape) }),
  };
}

/** @internal */
export function decodeModelProblems(response: Uint8Array): ModelProblem[] {
  return decode('ListModelsResponse', response).problems.map(({ name, version, kind, reason }) => ({
    name,
    version,
    kind: PROBLEM_KINDS[kind] ?? 'unknown',
    reason,
  }));
}

/** @internal */
export function decodeServerInfo(response: Uint8Array): ServerInfo {
  const info = decode('GetServerInfoResponse', response);
  return {
    version: info.version,
    workers: info.workers,
    simdTarget: info.simdTarget,
    memoryLimitBytes: toNumber(info.memoryLimitBytes),
    memoryUsedBytes: toNumber(info.memoryUsedBytes),
    maxRequestBytes: toNumber(info.maxRequestBytes),
    sessions: info.sessions,
  };
}
