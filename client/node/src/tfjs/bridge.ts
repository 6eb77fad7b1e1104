// What the two threads of a connection share. TensorFlow.js's kernels are synchronous, so the
// calling thread must be able to block while another thread drives the gRPC stream.

import type { MessagePort } from 'node:worker_threads';
import type { ErrorCode } from '../error';
import type { ConnectionOptions } from '../options';

/** Asks the I/O thread for a session. Requests then go through `port`; null or closing it ends the session. */
export interface OpenRequest {
  options: ConnectionOptions;
  port: MessagePort;
  counters: Int32Array;
  /** The session's first request. Its one response shows that the session is open, and is dropped. */
  greeting: Uint8Array;
}

/** Positions in the shared `counters`. */
export enum Counter {
  /** Raised after each event, and whenever UnsentBytes falls. */
  Changes,
  /** Of requests that flow control has not let through yet. */
  UnsentBytes,
}

/** From the I/O thread: first the kernels, then responses, and last of all the end. */
export type SessionEvent =
  | { kind: 'kernels' | 'response'; message: Uint8Array }
  | { kind: 'ended'; code: ErrorCode; reason: string };

/** Bytes that can be moved to another thread: Node's small buffers share a pool, which cannot. */
export function transferable(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return bytes.length === bytes.buffer.byteLength
    ? (bytes as Uint8Array<ArrayBuffer>)
    : new Uint8Array(bytes);
}
