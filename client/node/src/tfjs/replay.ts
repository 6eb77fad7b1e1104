import * as tf from '@tensorflow/tfjs-core';
import { TensordError } from '../error';
import * as pb from '../protocol';
import { BACKEND_NAME, type TensordBackend } from './backend';
import type { GraphCall } from './call';
import { SMALL_ELEMENTS } from './storage';
import { Trace, tracedOf } from './trace';

export type Result = tf.Tensor | tf.Tensor[];

export interface Replayable {
  weights(): tf.Tensor[];
  /** A recording holds while these stay the same objects. */
  settings(): unknown[];
  /** Whether its results follow from those and its arguments alone. */
  isPure(): boolean;
}

/** For each model. Calls of further kinds run kernel by kernel. */
const MAX_KINDS = 64;

const MAX_GRAPH_NODES = 4096;

/** A graph travels in one message, which may be as large as those of an upload. */
const MAX_GRAPH_BYTES = 1 << 20;

/** About what the server keeps for a node, and the most that all recordings may take there. */
const SERVER_BYTES_PER_NODE = 2500;
const MAX_SERVER_BYTES = 12 << 20;

interface Recording {
  readonly call: GraphCall;
  readonly isList: boolean;
  readonly serverBytes: number;
  readonly settings: unknown[];
}

/** Calls of one model whose arguments differ only in the values of their tensors. */
interface Kind {
  calls: number;
  isRefused?: boolean;
}

/** Of all models, with the one that was used last at the end. */
const recordings = new Map<Kind, Recording>();

let nextSerial = 0;

/**
 * Makes a model's repeated calls one command each, so that TensorFlow.js's executor does not hold
 * the event loop.
 */
export class Replayer {
  private readonly kinds = new Map<string, Kind>();

  constructor(private readonly model: Replayable) {}

  /** Gives what `run` would, which is the model's own code for `args`. */
  call(args: unknown[], run: () => Result): Result {
    if (tf.getBackend() !== BACKEND_NAME || areKernelsWatched()) return run();
    const weights = this.model.weights();
    const given: tf.Tensor[] = [];
    const key = JSON.stringify([weights.map(({ id }) => id), args], (_, value: unknown) =>
      value instanceof tf.Tensor
        ? [given.push(value as tf.Tensor), value.dtype, value.shape]
        : value,
    );
    const tensors = [...given, ...weights];
    if (tensors.some((tensor) => tensor.isDisposed || tracedOf(backend().storageOf(tensor))))
      return run();

    // Weights stay where they are and may be assigned. Small fixed ones are shapes and the like.
    const inputs = given.concat(
      weights.filter((weight) => weight instanceof tf.Variable || weight.size > SMALL_ELEMENTS),
    );
    const kind = this.kinds.get(key) ?? { calls: 0 };
    if (this.kinds.size < MAX_KINDS) this.kinds.set(key, kind);
    let recording = recordings.get(kind);
    if (recording && !areSame(recording.settings, this.model.settings())) recording = forget(kind);
    if (!recording && isTimeToRecord(kind) && areDistinct(tensors) && this.model.isPure())
      recording = this.record(kind, inputs, run);
    if (!recording) return run();
    recordings.delete(kind);
    recordings.set(kind, recording);
    return replay(recording, inputs);
  }

  /** Nothing if the values of `inputs` steer `run`, or if the server cannot run it as one graph. */
  private record(kind: Kind, inputs: tf.Tensor[], run: () => Result): Recording | undefined {
    const { storageOf, connection } = backend();
    const trace = new Trace(connection, MAX_GRAPH_NODES);
    const inputNames = inputs.map((_, i) => `input_${i}`);
    tf.engine().startScope();
    try {
      inputs.forEach((input, i) => trace.addInput(inputNames[i], input, storageOf(input)));
      const result = run();
      const graph = trace.graphOf(
        [result]
          .flat()
          .map((tensor, i) => ({ name: `output_${i}`, tensor, storage: storageOf(tensor) })),
      );
      const bytes = pb.encode('Graph', graph).length;
      if (bytes > MAX_GRAPH_BYTES) trace.refuse('the graph is too large');
      trace.throwIfRefused();
      const recording = {
        call: { signature: `graph ${nextSerial++}`, encoded: { graph, inputNames } },
        isList: Array.isArray(result),
        serverBytes: bytes + graph.nodes.length * SERVER_BYTES_PER_NODE,
        settings: this.model.settings(),
      };
      makeRoomFor(recording);
      replay(recording, inputs);
      return recording;
    } catch (error) {
      kind.isRefused = trace.isRefused;
      if (trace.isRefused || error instanceof TensordError) return undefined;
      throw error;
    } finally {
      trace.stop();
      tf.engine().endScope();
    }
  }
}

const backend = () => tf.backend() as TensordBackend;

/** Whether a gradient, a profile or a debugging aid needs to see each kernel. */
function areKernelsWatched(): boolean {
  const { gradientDepth, profiling } = tf.engine().state;
  const flags = ['DEBUG', 'KEEP_INTERMEDIATE_TENSORS'];
  return gradientDepth > 0 || profiling || flags.some((flag) => tf.env().getBool(flag));
}

/** At the 4th, 8th, 16th call with no recording: one costs several calls, and may not last. */
function isTimeToRecord(kind: Kind): boolean {
  return !kind.isRefused && ++kind.calls >= 4 && Number.isInteger(Math.log2(kind.calls));
}

/** A trace cannot tell apart tensors that share their data. */
function areDistinct(tensors: tf.Tensor[]): boolean {
  return new Set(tensors.map(({ dataId }) => dataId)).size === tensors.length;
}

function areSame(a: unknown[], b: unknown[]): boolean {
  return a.length === b.length && a.every((value, i) => Object.is(value, b[i]));
}

function makeRoomFor(added: Recording): void {
  let total = added.serverBytes;
  for (const [kind, { serverBytes }] of [...recordings].reverse()) {
    total += serverBytes;
    if (total > MAX_SERVER_BYTES) forget(kind);
  }
}

function forget(kind: Kind): undefined {
  backend().forgetGraph(recordings.get(kind)!.call.signature);
  recordings.delete(kind);
}

function replay({ call, isList }: Recording, inputs: tf.Tensor[]): Result {
  const outputs = backend()
    .runGraph(call, inputs)
    .map((output) => tf.engine().makeTensorFromTensorInfo(output));
  return isList ? outputs : outputs[0];
}
