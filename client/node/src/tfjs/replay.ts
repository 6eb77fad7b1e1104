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
  /** Whether its results follow from its arguments and its weights alone. */
  isPure(): boolean;
}

/** For each model. Calls of further kinds run kernel by kernel. */
const MAX_KINDS = 64;

/** A graph travels in one message, which may be as large as those of an upload. */
const MAX_GRAPH_BYTES = 1 << 20;

interface Recording {
  readonly call: GraphCall;
  readonly isList: boolean;
}

/** Calls whose arguments differ only in the values of their tensors. */
interface Kind {
  calls: number;
  recording?: Recording;
}

let nextSerial = 0;

const collected = new FinalizationRegistry<() => void>((release) => release());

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
    const backend = tf.backend() as TensordBackend;
    const weights = this.model.weights();
    const given: tf.Tensor[] = [];
    const key = JSON.stringify([weights.map(({ id }) => id), args], (_, value: unknown) =>
      value instanceof tf.Tensor
        ? [given.push(value as tf.Tensor), value.dtype, value.shape]
        : value,
    );
    const tensors = [...given, ...weights];
    if (tensors.some((tensor) => tensor.isDisposed || tracedOf(backend.storageOf(tensor))))
      return run();

    // Weights stay where they are and may be assigned. Small fixed ones are shapes and the like.
    const inputs = given.concat(
      weights.filter((weight) => weight instanceof tf.Variable || weight.size > SMALL_ELEMENTS),
    );
    const kind = this.kinds.get(key) ?? { calls: 0 };
    if (this.kinds.size < MAX_KINDS) this.kinds.set(key, kind);
    if (
      !kind.recording &&
      isTimeToRecord(++kind.calls) &&
      areDistinct(tensors) &&
      this.model.isPure()
    )
      kind.recording = record(backend, inputs, run);
    return kind.recording ? replay(backend, kind.recording, inputs) : run();
  }
}

/** At the 4th, 8th, 16th call and so on: it costs a few calls, and may fail for a passing reason. */
function isTimeToRecord(calls: number): boolean {
  return calls >= 4 && Number.isInteger(Math.log2(calls));
}

/** Whether a gradient, a profile or a debugging aid needs to see each kernel. */
function areKernelsWatched(): boolean {
  const { gradientDepth, profiling } = tf.engine().state;
  const flags = ['DEBUG', 'KEEP_INTERMEDIATE_TENSORS'];
  return gradientDepth > 0 || profiling || flags.some((flag) => tf.env().getBool(flag));
}

/** A trace cannot tell apart tensors that share their data. */
function areDistinct(tensors: tf.Tensor[]): boolean {
  return new Set(tensors.map(({ dataId }) => dataId)).size === tensors.length;
}

/** Nothing if the values of `inputs` steer `run`, or if the server cannot run it as one graph. */
function record(
  backend: TensordBackend,
  inputs: tf.Tensor[],
  run: () => Result,
): Recording | undefined {
  const trace = new Trace(backend.connection);
  const inputNames = inputs.map((_, i) => `input_${i}`);
  inputs.forEach((input, i) => trace.addInput(inputNames[i], input, backend.storageOf(input)));
  tf.engine().startScope();
  try {
    const result = run();
    trace.throwIfRefused();
    const graph = trace.graphOf(
      [result]
        .flat()
        .map((tensor, i) => ({ name: `output_${i}`, tensor, storage: backend.storageOf(tensor) })),
    );
    if (pb.encode('Graph', graph).length > MAX_GRAPH_BYTES) return undefined;
    const signature = `graph ${nextSerial++}`;
    const recording = {
      call: { signature, encoded: { graph, inputNames } },
      isList: Array.isArray(result),
    };
    collected.register(recording, releaserOf(backend, signature));
    replay(backend, recording, inputs);
    return recording;
  } catch (error) {
    if (trace.isRefused || error instanceof TensordError) return undefined;
    throw error;
  } finally {
    trace.stop();
    tf.engine().endScope();
  }
}

/** A closure that was made beside the recording would keep it alive. */
function releaserOf(backend: TensordBackend, signature: string): () => void {
  return () => backend.forgetGraph(signature);
}

function replay(backend: TensordBackend, recording: Recording, inputs: tf.Tensor[]): Result {
  const outputs = backend
    .runGraph(recording.call, inputs)
    .map((output) => tf.engine().makeTensorFromTensorInfo(output));
  return recording.isList ? outputs : outputs[0];
}
