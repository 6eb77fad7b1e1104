// The messages of proto/tensord/v1, as far as this package uses them.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type INamespace, type Long, Root, type Type } from 'protobufjs/light';

/** A 64-bit field: written as a number, read as a Long. */
export type Int64 = number | Long;

export function toNumber(value: Int64): number {
  return typeof value === 'number' ? value : value.high * 2 ** 32 + (value.low >>> 0);
}

export const ENCODING_RAW = 1;

export enum Arity {
  Required = 1,
  Optional = 2,
  List = 3,
}

export interface Value {
  kind?: string;
  nullValue?: 0;
  numberValue?: number;
  stringValue?: string;
  boolValue?: boolean;
  listValue?: { values: Value[] };
}

export interface Struct {
  fields: Record<string, Value>;
}

export interface Shape {
  dim: { size: Int64 }[];
}

export interface Tensor {
  dtype?: number;
  tensorShape?: Shape | null;
  tensorContent?: Uint8Array;
  stringVal?: Uint8Array[];
}

export interface OutputChunk {
  index: number;
  name: string;
  tensor: Tensor;
}

export interface GraphInput {
  name: string;
  dtype: number;
  shape: Shape | null;
}

export interface Graph {
  nodes: { name: string; kernel: string; inputs?: Record<string, string>; attrs: Struct }[];
  constants: Record<string, Tensor>;
  outputs: readonly string[];
  inputs?: GraphInput[];
  formatVersion?: number;
}

export interface KernelInfo {
  name: string;
  doc: string;
  family: string;
  inputs: {
    name: string;
    arity: Arity;
    dtypes: number[];
    moreDtypes: number[];
    valuesMatter: boolean;
    integerValuesMatter: boolean;
  }[];
  attrs: {
    name: string;
    type: string;
    required: boolean;
    defaultValue: Value | null;
    doc: string;
  }[];
  outputs: string[];
  dataDependentShape: boolean;
}

export interface Call {
  kernel?: string;
  graph?: Graph;
  model?: string;
  attrs?: Struct;
  inputNames: string[];
}

export interface Command {
  put?: { id: number; tensor: Tensor };
  allocate?: { id: number; dtype: number; shape: Shape };
  write?: { id: number; offset: number; values: Tensor };
  prepare?: { id: number; call: Call };
  run?: {
    call?: Call;
    prepared?: number;
    inputs: number[];
    outputs: number[];
    consecutiveOutputs?: boolean;
    describe?: boolean;
  };
  read?: { id: number; encoding: number };
  describe?: { ids: number[] };
  release?: { ids: number[] };
  sync?: Record<string, never>;
}

export interface Description {
  tensors: Tensor[];
  names: string[];
}

export interface Reply {
  command: Int64;
  error?: { code: number; message: string } | null;
  description?: Description | null;
  chunk?: OutputChunk | null;
}

interface Messages {
  ExecuteRequest: {
    kernel: string;
    inputs: Record<string, Tensor>;
    attrs: Struct;
    encoding: number;
  };
  ExecuteGraphRequest: {
    graph?: Graph;
    model?: string;
    inputs: Record<string, Tensor>;
    encoding: number;
  };
  OutputChunk: OutputChunk;
  Graph: Graph;
  SessionRequest: { commands: Command[] };
  SessionResponse: { replies: Reply[]; draining: boolean };
  ListKernelsResponse: { kernels: KernelInfo[] };
  ListModelsResponse: {
    models: {
      name: string;
      inputs: GraphInput[];
      outputs: string[];
      outputTypes: GraphInput[];
      digest: string;
      version: Int64;
    }[];
    problems: { name: string; version: string; kind: number; reason: string }[];
  };
  GetServerInfoResponse: {
    version: string;
    workers: number;
    simdTarget: string;
    memoryLimitBytes: Int64;
    memoryUsedBytes: Int64;
    maxRequestBytes: Int64;
    sessions: number;
  };
}

const root = Root.fromJSON(
  JSON.parse(readFileSync(join(__dirname, 'protocol.json'), 'utf8')) as INamespace,
);

const types: Partial<Record<keyof Messages, Type>> = {};
const typeOf = (name: keyof Messages) => (types[name] ??= root.lookupType(`tensord.v1.${name}`));

export function encode<Name extends keyof Messages>(
  name: Name,
  message: Messages[Name],
): Uint8Array {
  return typeOf(name).encode(message).finish();
}

/** The result's byte fields are views of `bytes`. */
export function decode<Name extends keyof Messages>(name: Name, bytes: Uint8Array): Messages[Name] {
  return typeOf(name).decode(bytes) as unknown as Messages[Name];
}
