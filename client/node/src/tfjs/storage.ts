import { type BackendValues, type DataType, util } from '@tensorflow/tfjs-core';
import { encodeAttrs } from '../attrs';
import { byteLength } from '../codec';
import { TensordError } from '../error';
import type { Tensor, TensorSpec } from '../tensor';
import type { Connection } from './connection';

/** Tensors up to this many elements are shapes, axes and the like. */
export const SMALL_ELEMENTS = 64;

/** One output of one call on known inputs, which is the same every time. */
export interface Recipe {
  readonly name: string;
  /** Set once the server has been asked for them. */
  values?: Tensor;
}

/** Values up to this size stay in the client too: models read their shapes, axes and paddings. */
const HELD_BYTES = 16 << 10;

/** The data under one id of a session, with the dtype and shape that it has there. */
interface View extends TensorSpec {
  readonly id: number;
}

let nextSerial = 0;

/**
 * The data behind one of TensorFlow.js's data ids. Tensors of several shapes can share it, while a
 * tensor on the server has one shape, so each shape that a kernel asks for becomes a view there.
 */
export class Storage {
  refCount = 1;

  private readonly serial = nextSerial++;
  private views: View[] = [];
  private setbacks: number;
  private held?: Tensor;
  private recipe?: Recipe;
  private isOutput = false;
  /** The positions of strings that were never set. Kernels see them as empty. */
  private unset: number[] = [];

  private constructor(private connection: Connection) {
    this.setbacks = connection.setbacks;
  }

  /** Takes a copy of the values. Small ones are uploaded only once a kernel needs them. */
  static fromValues(
    connection: Connection,
    values: BackendValues,
    shape: number[],
    dtype: DataType,
  ): Storage {
    const storage = new Storage(connection);
    const tensor = { dtype, shape: [...shape], data: normalize(values, dtype) } as Tensor;
    if (dtype === 'string') {
      storage.unset = Array.from(values as unknown[]).flatMap((item, i) => (item ? [] : [i]));
    }
    if (byteLength(tensor) <= HELD_BYTES) storage.held = copy(tensor);
    else storage.views.push({ dtype, shape: tensor.shape, id: connection.upload(tensor, false) });
    return storage;
  }

  static fromOutput(
    connection: Connection,
    id: number,
    { dtype, shape }: TensorSpec,
    recipe?: Recipe,
  ): Storage {
    const storage = new Storage(connection);
    storage.isOutput = true;
    storage.recipe = recipe;
    storage.held = recipe?.values;
    storage.views.push({ dtype, shape, id });
    return storage;
  }

  /** Two inputs of one dtype and shape with the same fingerprint have the same values. */
  get fingerprint(): string {
    const { held, recipe } = this;
    if (recipe) return recipe.name;
    if (!held || held.dtype === 'string' || held.data.length > SMALL_ELEMENTS)
      return `#${this.serial}`;
    const { buffer, byteOffset, byteLength } = held.data as Int32Array;
    return `=${held.dtype}:${Buffer.from(buffer, byteOffset, byteLength).toString('base64')}`;
  }

  /** Whether it is small, and has a fingerprint that can come again. */
  get isKnown(): boolean {
    return !!this.recipe || (!!this.held && this.held.data.length <= SMALL_ELEMENTS);
  }

  /** Whether it is a kernel's output, other than one from small constants. */
  get isComputed(): boolean {
    return this.isOutput && !this.recipe;
  }

  /** The id under which `connection` has this data with the given dtype and shape. */
  idFor(connection: Connection, spec: TensorSpec): number {
    this.moveTo(connection);
    const { dtype, shape } = spec;
    for (const view of this.views) {
      if (view.dtype === dtype && util.arraysEqual(view.shape as number[], shape as number[]))
        return view.id;
    }
    let id: number;
    const source = this.held ?? this.views[0];
    if (source.dtype !== dtype) {
      // Another backend's Cast shares its input's data id.
      id = this.derive('Cast', { dtype }, this.idFor(connection, { dtype: source.dtype, shape }));
    } else if (this.held) {
      id = connection.upload({ ...this.held, shape: [...shape] }, true);
      if (byteLength(this.held) > HELD_BYTES) this.held = undefined;
    } else {
      id = this.derive('Reshape', { shape }, this.views[0].id);
    }
    this.views.push({ dtype, shape, id });
    return id;
  }

  readSync(connection: Connection): Tensor {
    this.prepareRead(connection);
    return this.held ? copy(this.held) : this.hold(connection.readSync(this.views[0].id));
  }

  async read(connection: Connection): Promise<Tensor> {
    this.prepareRead(connection);
    return this.held ? copy(this.held) : this.hold(await connection.read(this.views[0].id));
  }

  /** Keeps the values here, whatever their size, until another session needs them. */
  rescue(connection: Connection): void {
    if (connection === this.connection) this.held ??= connection.salvage(this.views[0].id);
  }

  /** What a read gave, as TensorFlow.js wrote it. */
  toValues({ data }: Tensor): BackendValues {
    for (const position of this.unset) Reflect.deleteProperty(data, position);
    return data as BackendValues;
  }

  /** Frees the data on the server. */
  release(): void {
    this.releaseViews(0);
  }

  private prepareRead(connection: Connection): void {
    connection.check();
    this.moveTo(connection);
  }

  /** After a failure or a new session, forgets the views that can be made again. */
  private moveTo(connection: Connection): void {
    if (connection === this.connection && connection.setbacks === this.setbacks) return;
    if (connection !== this.connection && !this.held) {
      throw new TensordError(
        'NOT_FOUND',
        'this tensor was lost with an earlier tensord session: load or compute it again',
      );
    }
    this.releaseViews(this.held ? 0 : 1);
    this.connection = connection;
    this.setbacks = connection.setbacks;
  }

  private releaseViews(kept: number): void {
    if (this.views.length > kept)
      this.connection.release(this.views.splice(kept).map(({ id }) => id));
  }

  private derive(kernel: string, attrs: Partial<TensorSpec>, from: number): number {
    const encode = () => ({ kernel, attrs: encodeAttrs(attrs), inputNames: ['x'] });
    return this.connection.run(kernel + JSON.stringify(attrs), encode, [from], 1);
  }

  private hold(tensor: Tensor): Tensor {
    if (byteLength(tensor) <= HELD_BYTES) this.held = copy(tensor);
    if (this.recipe) this.recipe.values = this.held;
    return tensor;
  }
}

function copy({ dtype, shape, data }: Tensor): Tensor {
  return { dtype, shape, data: data.slice() } as Tensor;
}

/** TensorFlow.js lets through arrays of another type, any byte as a bool, and unset strings. */
function normalize(values: BackendValues, dtype: DataType): Tensor['data'] {
  if (dtype === 'string') {
    return Array.from(values as (Uint8Array | null)[], (item) => item ?? new Uint8Array());
  }
  const numbers = values as Float32Array | Int32Array | Uint8Array;
  if (dtype === 'bool') return new Uint8Array(numbers).map((value) => (value ? 1 : 0));
  const array = dtype === 'int32' ? Int32Array : Float32Array;
  return numbers instanceof array ? numbers : new array(numbers);
}
