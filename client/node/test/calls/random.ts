// Seeded arguments for kernels, as plain data that any backend can take.

export interface Data {
  dtype: 'float32' | 'int32' | 'bool' | 'string' | 'complex64';
  shape: number[];
  /** For complex64, every real part and then every imaginary one. */
  values: Float32Array | Int32Array | Uint8Array | string[];
}

export interface Call {
  inputs: Record<string, Data | Data[] | undefined> | Data[];
  attrs?: Record<string, unknown>;
}

export type CallMakers = Record<string, (random: Random) => Call>;

export const product = (shape: number[]): number => shape.reduce((a, b) => a * b, 1);
export const range = (count: number): number[] => Array.from({ length: count }, (_, i) => i);

export function ints(values: number[], shape = [values.length]): Data {
  return { dtype: 'int32', shape, values: Int32Array.from(values) };
}

function uniform(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  };
}

/**
 * Calls have about `size` elements. `stretch` multiplies the first axis and changes no other
 * choice, so it multiplies the work.
 */
export class Random {
  private readonly choice: () => number;
  readonly value: () => number;
  /** For inputs that must agree. */
  readonly dtype: string;

  constructor(
    seed: number,
    readonly size: number,
    readonly stretch = 1,
  ) {
    this.choice = uniform(seed);
    this.value = uniform(~seed);
    this.dtype = seed % 3 ? 'float32' : 'int32';
  }

  /** Both ends included. */
  int(low: number, high: number): number {
    return low + Math.floor(this.choice() * (high - low + 1));
  }

  flag(): boolean {
    return this.choice() < 0.5;
  }

  pick<T>(...items: T[]): T {
    return items[this.int(0, items.length - 1)];
  }

  shuffled<T>(items: T[]): T[] {
    const keys = items.map(() => this.choice());
    return range(items.length)
      .sort((a, b) => keys[a] - keys[b])
      .map((i) => items[i]);
  }

  /** How many items of `elements` each fill the size. */
  count(elements = 1): number {
    return Math.ceil((this.size * (0.75 + this.choice() / 2)) / elements) * this.stretch;
  }

  /** `rank` sizes, which with the fixed `last` ones after them fill the size. */
  shape(rank = this.int(1, 6), ...last: number[]): number[] {
    const even = Math.ceil((this.size / product(last)) ** (1 / rank));
    const rest = range(rank - 1).map(() => this.int(Math.ceil(even / 3), Math.ceil(even * 1.3)));
    return [this.count(product([...rest, ...last])), ...rest, ...last];
  }

  /** A shape that broadcasts to `shape`. */
  broadcastable(shape: number[]): number[] {
    if (this.flag()) return shape;
    return shape.slice(this.int(0, shape.length)).map((size) => (this.int(0, 2) ? size : 1));
  }

  axes(rank: number): number[] {
    return this.shuffled(range(rank)).slice(0, this.int(1, rank));
  }

  floats(shape: number[], low = -2, high = 2): Data {
    const values = new Float32Array(product(shape)).map(() => low + this.value() * (high - low));
    return { dtype: 'float32', shape, values };
  }

  ints(shape: number[], low: number, high: number): Data {
    const draw = () => low + Math.floor(this.value() * (high - low + 1));
    return { dtype: 'int32', shape, values: new Int32Array(product(shape)).map(draw) };
  }

  numbers(shape: number[], dtype = this.pick('float32', 'float32', 'int32')): Data {
    return dtype === 'int32' ? this.ints(shape, -9, 9) : this.floats(shape);
  }

  bools(shape: number[], chance = 0.5): Data {
    const values = new Uint8Array(product(shape)).map(() => +(this.value() < chance));
    return { dtype: 'bool', shape, values };
  }

  complex(shape: number[]): Data {
    return { dtype: 'complex64', shape, values: this.floats([2, ...shape]).values };
  }

  strings(shape: number[]): Data {
    const letter = () => 'ab c,d'[Math.floor(this.value() * 6)];
    const word = () => Array.from({ length: 1 + this.value() * 8 }, letter).join('');
    return { dtype: 'string', shape, values: Array.from({ length: product(shape) }, word) };
  }

  /** The bounds of `rows` rows of up to `longest` items. */
  splits(rows: number, longest: number): number[] {
    let end = 0;
    return [0, ...range(rows).map(() => (end += Math.floor(this.value() * (longest + 1))))];
  }

  /** `count` places in `shape`, which are all different if there are that many. */
  places(count: number, shape: number[]): Data {
    const total = product(shape);
    const values = range(count).flatMap((i) => {
      let flat = (i * 1_000_003) % total;
      return shape.map((size) => [flat % size, (flat = Math.floor(flat / size))][0]);
    });
    return ints(values, [count, shape.length]);
  }
}
