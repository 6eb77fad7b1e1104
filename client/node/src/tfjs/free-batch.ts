import { isDeepStrictEqual } from 'node:util';
import type * as pb from '../protocol';

/** The batch sizes that are traced. */
export const BATCHES = [1, 2, 3];

/**
 * One graph for any size on the first axis of the inputs `open`, from those for BATCHES. Nothing
 * unless they differ only in one size of some reshapes, which can then be left to the server.
 */
export function withFreeBatch(graphs: pb.Graph[], open: string[]): pb.Graph | undefined {
  const copies = graphs.map((graph) => ({
    ...graph,
    nodes: structuredClone(graph.nodes),
    inputs: structuredClone(graph.inputs),
  }));
  for (const { inputs = [] } of copies) {
    for (const input of inputs) if (open.includes(input.name)) input.shape!.dim[0].size = -1;
  }
  for (const position of copies[0].nodes.keys()) {
    const shapes = copies.map(({ nodes }) => reshapedTo(nodes.at(position)));
    const axis = shapes[0].findIndex((size, i) => !isDeepStrictEqual(size, shapes[1][i]));
    if (axis >= 0) for (const shape of shapes) shape[axis] = { numberValue: -1 };
  }
  return copies.every((graph) => isDeepStrictEqual(graph, copies[0])) ? copies[0] : undefined;
}

function reshapedTo(node?: pb.Graph['nodes'][number]): pb.Value[] {
  return (node?.kernel === 'Reshape' && node.attrs.fields.shape.listValue?.values) || [];
}
