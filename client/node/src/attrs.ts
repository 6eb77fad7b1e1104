import type * as pb from './protocol';

/** Null and undefined stand for the attribute's default. */
export type AttrValue =
  | number
  | bigint
  | string
  | boolean
  | null
  | undefined
  | readonly AttrValue[]
  | Int32Array
  | Float32Array;

export type Attrs = Readonly<Record<string, AttrValue>>;

export function encodeAttrs(attrs: Attrs = {}): pb.Struct {
  const given = Object.entries(attrs).filter(([, value]) => value != null);
  return {
    fields: Object.fromEntries(given.map(([name, value]) => [name, encodeValue(name, value)])),
  };
}

function encodeValue(name: string, value: AttrValue): pb.Value {
  if (value == null) return { nullValue: 0 };
  if (typeof value === 'number') return { numberValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'string' || typeof value === 'bigint') return { stringValue: String(value) };
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return {
      listValue: {
        values: Array.from<AttrValue, pb.Value>(value, (item) => encodeValue(name, item)),
      },
    };
  }
  throw new TypeError(
    `attribute "${name}" must be a number, string, boolean or a list of them, got ${typeof value}`,
  );
}

export function decodeValue(value: pb.Value | null): AttrValue {
  switch (value?.kind) {
    case 'numberValue':
    case 'stringValue':
    case 'boolValue':
      return value[value.kind];
    case 'listValue':
      return value.listValue?.values.map(decodeValue);
    default:
      return null;
  }
}
