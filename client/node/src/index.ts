export type { Attrs, AttrValue } from './attrs';
export { Client } from './client';
export { type ErrorCode, TensordError } from './error';
export type { Graph, GraphNode } from './graph';
export type { KernelInfo, ModelInfo, ModelProblem, ServerInfo, ValueInfo } from './info';
export type { CallOptions, ConnectionOptions } from './options';
export type { RemoteTensor, Session } from './session';
export type { DType, Tensor, TensorLike } from './tensor';
