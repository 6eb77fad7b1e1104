// Which of TensorFlow.js's models may be replayed, and the methods in which they are.

import * as tf from '@tensorflow/tfjs';
import { type Replayable, Replayer, type Result } from './replay';

/** Of operators and layers whose results differ from call to call. */
const RANDOM = /Random|TruncatedNormal|Multinomial/;

export function replayPredictions(): void {
  // A graph model's `predict` calls `execute`, and a Sequential's that of a LayersModel.
  intercept(tf.GraphModel.prototype as tf.GraphModel, 'execute', (model) => ({
    weights: () => Object.values(model.weights).flat(),
    isPure: () => isPureGraph(model),
  }));
  intercept(tf.LayersModel.prototype, 'predict', (model) => ({
    weights: () => model.weights.map((weight) => weight.read()),
    isPure: () => isPureLayer(model),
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

const OWN_NAMES = new Set(Object.keys(tf.layers).map((name) => name.toLowerCase()));

/** A program's own layer may do anything. */
const PURE_CLASSES = new Set<unknown>([
  tf.LayersModel,
  tf.Sequential,
  ...Object.entries(tf.serialization.SerializationMap.getMap().classNameMap)
    .filter(([name]) => name === 'Functional' || OWN_NAMES.has(name.toLowerCase()))
    .filter(([name]) => !RANDOM.test(name))
    .map(([, [constructor]]) => constructor),
]);

function isPureLayer(layer: tf.layers.Layer): boolean {
  const inner = ['layers', 'layer', 'cell', 'cells'].flatMap(
    (field) => (Reflect.get(layer, field) ?? []) as tf.layers.Layer[],
  );
  return PURE_CLASSES.has(layer.constructor) && !layer.stateful && inner.every(isPureLayer);
}
