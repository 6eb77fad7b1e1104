import { type Attrs, encodeAttrs } from './attrs';
import { encodeTensors } from './codec';
import type * as pb from './protocol';
import type { TensorLike } from './tensor';

/**
 * Kernels that run in one call. A value is named by an input, a constant, a node ("conv", its
 * first output) or a node and a position ("topk:1").
 */
export interface Graph {
  nodes: readonly GraphNode[];
  constants?: Readonly<Record<string, TensorLike>>;
  outputs: readonly string[];
}

export interface GraphNode {
  name: string;
  kernel: string;
  /** From the kernel's input names to values. */
  inputs?: Readonly<Record<string, string>>;
  attrs?: Attrs;
}

/** @internal */
export function encodeGraph({ nodes, constants, outputs }: Graph): pb.Graph {
  return {
    nodes: nodes.map((node) => ({ ...node, attrs: encodeAttrs(node.attrs) })),
    constants: encodeTensors('constant', constants),
    outputs,
  };
}
