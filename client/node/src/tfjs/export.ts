import * as tf from '@tensorflow/tfjs-core';
import * as pb from '../protocol';
import { BACKEND_NAME, type TensordBackend } from './backend';
import { BATCHES, withFreeBatch } from './free-batch';
import { Trace, tracedOf } from './trace';

type NamedTensors = Record<string, tf.Tensor>;

interface ModelInput {
  name: string;
  shape?: (number | null)[];
  dtype?: tf.DataType;
}

/** A `tf.GraphModel` or a `tf.LayersModel`. */
export type ExportableModel = GraphModel | LayersModel;

interface GraphModel {
  readonly inputs: ModelInput[];
  readonly inputNodes: string[];
  readonly outputNodes: string[];
  executeAsync(inputs: NamedTensors): Promise<tf.Tensor | tf.Tensor[]>;
}

interface LayersModel {
  readonly inputs: ModelInput[];
  readonly inputNames: string[];
  readonly outputNames: string[];
  build(inputShape?: unknown): void;
  predictOnBatch(inputs: tf.Tensor | tf.Tensor[]): tf.Tensor | tf.Tensor[];
}

export interface ExportOptions {
  /** By input name. Needed where the model leaves a size open, except the first: that stays free if it can, and is else 1. */
  inputShapes?: Readonly<Record<string, readonly number[]>>;
}

/**
 * Runs `compute` once on copies of `examples`, and returns the content of a model file that takes
 * inputs of their names, dtypes and shapes. The outputs keep the names that `compute` gives them.
 * Rejects if the values of the inputs decide what runs. The backend must be "tensord".
 */
export async function exportFunction<Inputs extends NamedTensors>(
  compute: (inputs: Inputs) => NamedTensors | Promise<NamedTensors>,
  examples: Inputs,
): Promise<Uint8Array> {
  return pb.encode('Graph', await traceFunction((inputs) => compute(inputs as Inputs), examples));
}

/** As `exportFunction`, for a model. Its inputs and outputs keep their names. */
export async function exportModel(
  model: ExportableModel,
  { inputShapes = {} }: ExportOptions = {},
): Promise<Uint8Array> {
  const isGraph = 'executeAsync' in model;
  // A Sequential knows its inputs' and outputs' names only once it is built.
  if (!isGraph && model.inputNames.length === 0) model.build();
  const inputNames = isGraph ? model.inputNodes.map(withoutPosition) : model.inputNames;
  const outputNames = isGraph ? model.outputNodes.map(withoutPosition) : model.outputNames;
  for (const name of Object.keys(inputShapes)) {
    if (!inputNames.includes(name)) {
      throw new Error(
        `cannot export: a shape is given for "${name}", but the inputs are ${inputNames.join(', ')}`,
      );
    }
  }

  const compute = async (named: NamedTensors, trace: Trace) => {
    const inputs = inputNames.map((name) => named[name]);
    const outputs = isGraph
      ? await withNodeLocations(model, trace, () =>
          model.executeAsync(byName(model.inputNodes, inputs)),
        )
      : model.predictOnBatch(inputs.length === 1 ? inputs[0] : inputs);
    return byName(outputNames, [outputs].flat());
  };
  const open = inputNames.filter(
    (name, i) => !inputShapes[name] && model.inputs[i].shape?.slice(0, 1).some(isOpen),
  );
  const traceFor = async (batch: number) => {
    const examples = tf.tidy(() =>
      byName(
        inputNames,
        model.inputs.map((input, i) => {
          const shape = [...(inputShapes[inputNames[i]] ?? fixedShape(inputNames[i], input))];
          if (open.includes(inputNames[i])) shape[0] = batch;
          return input.dtype === 'string' ? tf.fill(shape, '') : tf.zeros(shape, input.dtype);
        }),
      ),
    );
    return traceFunction(compute, examples).finally(() => tf.dispose(examples));
  };

  const graphs = [await traceFor(1)];
  try {
    for (const batch of open.length > 0 ? BATCHES.slice(1) : []) graphs.push(await traceFor(batch));
  } catch {
    // Many a model says that it takes any batch, and fails on all but 1.
  }
  return pb.encode(
    'Graph',
    (graphs.length === BATCHES.length && withFreeBatch(graphs, open)) || graphs[0],
  );
}

const isOpen = (size: number | null) => size === null || size < 0;

async function traceFunction(
  compute: (inputs: NamedTensors, trace: Trace) => NamedTensors | Promise<NamedTensors>,
  examples: NamedTensors,
): Promise<pb.Graph> {
  if (tf.getBackend() !== BACKEND_NAME) {
    throw new Error(
      "cannot export: tracing runs on a server, so call tf.setBackend('tensord') first",
    );
  }
  const backend = tf.backend() as TensordBackend;
  const trace = new Trace(backend.connection);
  const isTraced = (tensor: tf.Tensor) =>
    backend.refCount(tensor.dataId) > 0 && tracedOf(backend.storageOf(tensor))?.trace === trace;
  const inputs: NamedTensors = {};
  let outputs: NamedTensors = {};
  try {
    for (const [name, example] of checkedEntries('input', examples)) {
      const { dataId, shape, dtype } = example;
      inputs[name] = tf
        .engine()
        .makeTensor(tf.engine().readSync(dataId) as tf.DataValues, shape, dtype);
      trace.addInput(name, inputs[name], backend.storageOf(inputs[name]));
    }
    outputs = await compute({ ...inputs }, trace);
    trace.throwIfRefused();
    for (const variable of Object.values(tf.engine().registeredVariables)) {
      if (isTraced(variable)) {
        throw new Error(
          `cannot export: variable "${variable.name}" is assigned from the inputs, and a model file keeps no state`,
        );
      }
    }
    return trace.graphOf(
      checkedEntries('output', outputs).map(([name, tensor]) => ({
        name,
        tensor,
        storage: backend.storageOf(tensor),
      })),
    );
  } catch (error) {
    trace.throwIfRefused(); // It is the cause of whatever the program made of it.
    throw error;
  } finally {
    // Outputs that the inputs do not affect may be the caller's own tensors.
    const computed = tf.tensor_util.getTensorsInContainer(outputs).filter(isTraced);
    trace.stop();
    tf.dispose([inputs, computed.filter((tensor) => !(tensor instanceof tf.Variable))]);
  }
}

function checkedEntries(role: string, tensors: NamedTensors): [string, tf.Tensor][] {
  const entries = Object.entries(tensors ?? {});
  if (
    Array.isArray(tensors) ||
    entries.length === 0 ||
    !entries.every(([, value]) => value instanceof tf.Tensor)
  ) {
    throw new TypeError(
      `cannot export: the ${role}s must be an object of tensors, as in {name: tensor}`,
    );
  }
  for (const [name] of entries) {
    if (name === '' || name.includes(':')) {
      throw new TypeError(
        `cannot export: the name of an ${role} must not be empty or hold ":", got "${name}"`,
      );
    }
  }
  return entries;
}

function byName(names: string[], tensors: tf.Tensor[]): NamedTensors {
  return Object.fromEntries(names.map((name, i) => [name, tensors[i]]));
}

/** In a model file a colon gives an output's position, so "y:0" becomes "y" and "y:1" "y_1". */
function withoutPosition(name: string): string {
  return name.replace(/:0$/, '').replaceAll(':', '_');
}

function fixedShape(name: string, { shape }: ModelInput): number[] {
  const sizes = shape?.map((size, axis) => (isOpen(size) ? (axis === 0 ? 1 : -1) : size!));
  if (!sizes || sizes.includes(-1)) {
    throw new Error(
      `cannot export: the model leaves the shape of input "${name}" open (${sizes ? `[${sizes.join()}]` : 'any rank'}). ` +
        `Give it in inputShapes, or as --shape ${name}=SIZE,SIZE,...`,
    );
  }
  return sizes;
}

/**
 * Lets a refusal name the node of `model` that is running. TensorFlow.js has no hook for that, but
 * its executor starts each node by looking up the node's category.
 */
async function withNodeLocations<Result>(
  model: GraphModel,
  trace: Trace,
  run: () => Promise<Result>,
): Promise<Result> {
  type Nodes = Record<string, { name: string; op: string; category: string }>;
  const { executor } = model as { executor?: { graph: { nodes: Nodes } } };
  const nodes = Object.values(executor?.graph.nodes ?? {}).map((node) => ({
    node,
    category: node.category,
  }));
  for (const { node, category } of nodes) {
    Object.defineProperty(node, 'category', {
      get() {
        trace.locate = () => `node "${node.name}" (${node.op})`;
        return category;
      },
    });
  }
  try {
    return await run();
  } finally {
    for (const { node, category } of nodes)
      Object.defineProperty(node, 'category', { value: category, writable: true });
  }
}
