// Which of TensorFlow.js's models may be replayed, and the methods in which they are.

import * as tf from '@tensorflow/tfjs';
import { type Replayable, Replayer, type Result } from './replay';

/** Of operators and layers whose results differ from call to call. */
const RANDOM = /Random|TruncatedNormal|Multinomial/;

export function replayPredictions(): void {
  // A graph model's `predict` calls `execute`, and a Sequential's that of a LayersModel.
  intercept(tf.GraphModel.prototype as tf.GraphModel, 'execute', (model) => ({
    weights: () => Object.values(model.weights).flat(),
    settings: () => [],
    isPure: () => isPureGraph(model),
  }));
  intercept(tf.LayersModel.prototype, 'predict', (model) => ({
    weights: () => model.weights.map((weight) => weight.read()),
    settings: () => layersOf(model).flatMap(settingsOf),
    isPure: () => layersOf(model).every(isPureLayer),
  }));
}

function intercept<Model extends object>(
  prototype: Model,
  name: keyof Model,
  describe: (model: Model) => Replayable,
): void {
  const original = prototype[name] as (this: Model, ...args: unknown[]) => Result;
  const replayers = new WeakMap<Model, Replayer>();
  Reflect.set(prototype, name, function (this: Model, ...args: unknown[]): Result {
    const replayer = replayers.get(this) ?? new Replayer(describe(this));
    replayers.set(this, replayer);
    return replayer.call(args, () => original.apply(this, args));
  });
}

function isPureGraph(model: tf.GraphModel): boolean {
  type Nodes = Record<string, { op: string; category: string }>;
  const { executor } = model as unknown as { executor: { graph: { nodes: Nodes } } };
  return Object.values(executor.graph.nodes).every(
    ({ op, category }) => !/custom|hash_table|control/.test(category) && !RANDOM.test(op),
  );
}

const ACTIVATIONS =
  'elu gelu gelu_new hardsigmoid linear logsoftmax mish relu relu6 selu sigmoid softmax softplus softsign swish tanh';

const OWN_NAMES = new Set(
  ['Model', 'Functional', 'Sequential', ...Object.keys(tf.layers), ...ACTIVATIONS.split(' ')].map(
    (name) => name.toLowerCase(),
  ),
);

/** A program's own layer or activation may do anything. */
const PURE_CLASSES = new Set<unknown>(
  Object.entries(tf.serialization.SerializationMap.getMap().classNameMap)
    .filter(([name]) => OWN_NAMES.has(name.toLowerCase()) && !RANDOM.test(name))
    .map(([, [constructor]]) => constructor),
);

/** The objects in these fields of `layer`, some of which are lists. */
function partsOf<Part>(layer: tf.layers.Layer, fields: string[]): Part[] {
  return fields.flatMap((field) => (Reflect.get(layer, field) ?? []) as Part[]);
}

/** With all that it holds. */
function layersOf(layer: tf.layers.Layer): tf.layers.Layer[] {
  const fields = ['layers', 'layer', 'forwardLayer', 'backwardLayer', 'cell', 'cells'];
  return [layer, ...partsOf<tf.layers.Layer>(layer, fields).flatMap(layersOf)];
}

/** A model's own fields are those of training. */
function settingsOf(layer: tf.layers.Layer): unknown[] {
  return layer instanceof tf.LayersModel ? [] : Object.values(layer);
}

function isPureLayer(layer: tf.layers.Layer): boolean {
  const parts = [layer, ...partsOf<object>(layer, ['activation', 'recurrentActivation'])];
  const hasHook = settingsOf(layer).some((value) => typeof value === 'function');
  return parts.every((part) => PURE_CLASSES.has(part.constructor)) && !hasHook && !layer.stateful;
}
