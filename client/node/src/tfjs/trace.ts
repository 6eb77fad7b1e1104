import { isDeepStrictEqual } from 'node:util';
import type { TensorInfo } from '@tensorflow/tfjs-core';
import { type Attrs, encodeAttrs } from '../attrs';
import { encodeShape, encodeTensor } from '../codec';
import type * as pb from '../protocol';
import { DTYPES, type Tensor, type TensorSpec } from '../tensor';
import type { KernelCall } from './call';
import { translateAttrs } from './compatibility';
import type { Connection } from './connection';
import type { Storage } from './storage';

const FORMAT_VERSION = 1;

type Source =
  | { kind: 'input'; name: string }
  | { kind: 'constant'; tensor: Tensor }
  | { kind: 'node'; kernel: string; inputs: Record<string, Value>; attrs: Attrs };

interface Value {
  readonly source: Source;
  readonly position: number;
}

/** A value that depends on the inputs of a trace. */
export interface TracedValue extends Value {
  readonly trace: Trace;
  readonly shape: readonly number[];
  /** For messages: the kernel that made it, and an input that it depends on. */
  readonly kernel?: string;
  readonly input: string;
}

const marks = new WeakMap<Storage, TracedValue>();

/** Nothing unless a trace follows this value. */
export const tracedOf = (storage: Storage): TracedValue | undefined => marks.get(storage);

/**
 * Records the kernels that depend on its inputs, while they run on example values. Whatever else
 * they use becomes a constant. It refuses anything that lets those values steer the program.
 */
export class Trace {
  /** Says where the traced program is now. */
  locate: () => string | undefined = callerLocation;

  private readonly sources: Source[] = []; // Each after those it uses.
  private readonly inputs: pb.GraphInput[] = [];
  private readonly marked: Storage[] = [];
  private readonly constants = new Map<Storage, Map<string, Value>>();
  private refusal?: Error;

  constructor(
    private readonly connection: Connection,
    private readonly maxNodes = Infinity,
  ) {}

  addInput(name: string, { dtype, shape }: TensorInfo, storage: Storage): void {
    this.inputs.push({ name, dtype: DTYPES[dtype].number, shape: encodeShape(shape) });
    this.mark(storage, { ...this.add({ kind: 'input', name }), trace: this, shape, input: name });
  }

  /** Records a call that has a traced argument. Each output must be given to the result. */
  record(call: KernelCall): (storage: Storage, spec: TensorSpec, position: number) => void {
    const kernel = call.kernel.name;
    const tracedArgs = call.args.filter(({ storage }) => tracedOf(storage));
    const steering =
      call.kernel.dataDependentShape && tracedArgs.find(({ declared }) => declared.valuesMatter);
    if (steering) {
      this.refuse(
        `the shape that ${kernel} returns depends on the values of ${describe(tracedOf(steering.storage)!)}`,
      );
    }
    const inputs = Object.fromEntries(
      call.args.map(({ name, tensor, storage }) => [name, this.valueOf(tensor, storage)]),
    );
    // A layers model slices out its whole batch, which would fix the batch's size.
    const isWhole =
      kernel === 'Slice' && isDeepStrictEqual(call.attrs.size, call.args[0].tensor.shape);
    const { source } = this.add(
      isWhole
        ? { kind: 'node', kernel: 'Identity', inputs, attrs: {} }
        : { kind: 'node', kernel, inputs, attrs: structuredClone(translateAttrs(call)) },
    );
    const { input } = tracedOf(tracedArgs[0].storage)!;
    return (storage, { shape }, position) =>
      this.mark(storage, { source, position, trace: this, shape, kernel, input });
  }

  refuseRead(value: TracedValue): never {
    this.refuse(`the program reads the values of ${describe(value)}`);
  }

  get isRefused(): boolean {
    return !!this.refusal;
  }

  /** Throws the first refusal, in case the traced program caught it. */
  throwIfRefused(): void {
    if (this.refusal) throw this.refusal;
  }

  /** The graph that computes `outputs`, without the nodes and constants they do not need. */
  graphOf(outputs: { name: string; tensor: TensorInfo; storage: Storage }[]): pb.Graph {
    const names = new Map<Source, string>();
    const results = outputs.map(({ name, tensor, storage }) => {
      const x = this.valueOf(tensor, storage);
      if (x.source.kind === 'input' && x.source.name === name) return x.source;
      if (this.inputs.some((input) => input.name === name)) {
        throw new Error(`cannot export: "${name}" names both an input and an output`);
      }
      const { source } = this.add({ kind: 'node', kernel: 'Identity', inputs: { x }, attrs: {} });
      names.set(source, name);
      return source;
    });

    const needed = new Set(results);
    for (const source of this.sources.toReversed()) {
      if (source.kind !== 'node' || !needed.has(source)) continue;
      for (const value of Object.values(source.inputs)) needed.add(value.source);
    }

    const taken = new Set([...this.inputs, ...outputs].map(({ name }) => name));
    const reference = ({ source, position }: Value) =>
      names.get(source)! + (position ? `:${position}` : '');
    const graph: pb.Graph = {
      nodes: [],
      constants: {},
      outputs: outputs.map(({ name }) => name),
      inputs: this.inputs,
      formatVersion: FORMAT_VERSION,
    };
    for (const [i, source] of this.sources.entries()) {
      if (!needed.has(source)) continue;
      if (source.kind === 'input') {
        names.set(source, source.name);
        continue;
      }
      let generated = `${source.kind === 'node' ? source.kernel : 'constant'}_${i}`;
      while (taken.has(generated)) generated += '_';
      const name = names.get(source) ?? generated;
      names.set(source, name);
      if (source.kind === 'constant') {
        graph.constants[name] = encodeTensor(source.tensor);
      } else {
        const inputs = Object.fromEntries(
          Object.entries(source.inputs).map(([key, value]) => [key, reference(value)]),
        );
        graph.nodes.push({ name, kernel: source.kernel, inputs, attrs: encodeAttrs(source.attrs) });
      }
    }
    return graph;
  }

  /** Makes the traced tensors that are still alive ordinary ones again. */
  stop(): void {
    for (const storage of this.marked) marks.delete(storage);
  }

  private valueOf({ dtype, shape }: TensorInfo, storage: Storage): Value {
    const traced = tracedOf(storage);
    if (traced) {
      if (traced.trace !== this) this.refuse('the program uses a tensor of another export');
      if (traced.shape.join() === shape.join()) return traced;
      return this.add({ kind: 'node', kernel: 'Reshape', inputs: { x: traced }, attrs: { shape } });
    }
    const views = this.constants.get(storage) ?? new Map<string, Value>();
    this.constants.set(storage, views);
    const key = `${dtype} ${shape.join()}`;
    if (!views.has(key)) {
      const tensor = this.connection.readSync(storage.idFor(this.connection, { dtype, shape }));
      views.set(key, this.add({ kind: 'constant', tensor }));
    }
    return views.get(key)!;
  }

  private add(source: Source): Value {
    if (this.sources.push(source) > this.maxNodes) this.refuse('the graph is too large');
    return { source, position: 0 };
  }

  private mark(storage: Storage, value: TracedValue): void {
    marks.set(storage, value);
    this.marked.push(storage);
  }

  refuse(reason: string): never {
    const place = this.locate();
    this.refusal ??= new Error(
      `cannot export: ${reason}${place ? `, at ${place}` : ''}. ` +
        'A model file runs the same kernels on the same shapes whatever its input holds.',
    );
    throw this.refusal;
  }
}

function describe({ kernel, input }: TracedValue): string {
  return kernel ? `a result of ${kernel} that depends on input "${input}"` : `input "${input}"`;
}

/** The innermost stack frame outside this package and TensorFlow.js. */
function callerLocation(): string | undefined {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 100;
  const frames = new Error().stack?.split('\n').slice(1) ?? [];
  Error.stackTraceLimit = limit;
  const isLibrary = (frame: string) =>
    frame.includes(__dirname) || /@tensorflow|\(node:|at node:|<anonymous>\)/.test(frame);
  return frames.find((frame) => !isLibrary(frame))?.replace(/^\s*at /, '');
}
