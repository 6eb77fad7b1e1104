import { join } from 'node:path';
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
} from 'node:worker_threads';
import { byteLength, uploadCommands } from '../codec';
import { CommandQueue, type Outcome } from '../commands';
import { TensordError } from '../error';
import { type ConnectionOptions, resolveAddress } from '../options';
import * as pb from '../protocol';
import type { Tensor } from '../tensor';
import { Counter, type OpenRequest, type SessionEvent, transferable } from './bridge';

// A batch goes out when a result is needed, when the event loop turns, or at one of these sizes, so
// that the server computes while the next is put together. Each wakes two threads, so the limit on
// commands doubles while the caller does not pause.
const FIRST_BATCH_COMMANDS = 48;
const MAX_BATCH_COMMANDS = 384;
const BATCH_BYTES = 256 << 10;

/** Past this many, all are released and prepared again. */
const MAX_PREPARED_CALLS = 8192;

/** With more than this waiting for the network, the caller blocks. */
const MAX_UNSENT_BYTES = 32 << 20;

/** Covers the start of the I/O thread, whose failure a blocked thread cannot hear of. */
const START_TIMEOUT_MS = 30_000;

let ioThread: Worker | undefined;

/**
 * A session that can be waited on synchronously. Commands are queued without waiting; if one
 * fails, its outputs hold the error, and unless its arguments were at fault the next `check` or read
 * throws it too. Only a pending `read` keeps the process alive.
 */
export class Connection {
  /** The server's kernels. */
  kernels: pb.KernelInfo[] = [];
  /** How often queued commands have failed. Whatever was stored before may hold an error. */
  setbacks = 0;
  /** Whether the server has said that it waits for this session to end. */
  isDraining = false;

  private readonly address: string;
  private readonly port: MessagePort;
  private readonly counters = new Int32Array(new SharedArrayBuffer(8));
  private readonly queue = new CommandQueue((error, command) => this.defer(error, command));
  private readonly prepared = new Map<string, number>();
  private preparedSetbacks = 0;
  private seenChanges = 0;
  private batchBytes = 0;
  private batchCommands = FIRST_BATCH_COMMANDS;
  private flushScheduled = false;
  private nextId = 1;
  private ended?: TensordError;
  private deferred?: TensordError;
  private reportedBefore = 0; // Failures of earlier commands follow from one already thrown.

  /** Blocks until the server answers, or throws. `onDraining` runs in a task of its own. */
  constructor(
    options: ConnectionOptions,
    private readonly onDraining: () => void,
  ) {
    this.address = resolveAddress(options);
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    this.port.on('message', (event: SessionEvent) => this.handle(event)).unref();

    // The process's own flags, such as --import or --input-type, are not meant for this thread.
    ioThread ??= new Worker(join(__dirname, 'io-thread.js'), { execArgv: [] });
    ioThread.unref();
    this.queue.push({ sync: {} });
    const request: OpenRequest = {
      options: { ...options, address: this.address },
      port: port2,
      counters: this.counters,
      greeting: this.queue.takeBatch(),
    };
    ioThread.postMessage(request, [port2]);

    this.blockUntil(() => this.kernels.length > 0, START_TIMEOUT_MS);
    if (this.ended) throw this.ended;
  }

  get isOpen(): boolean {
    this.poll();
    return !this.ended;
  }

  /** Throws if the session has ended, or once if a queued command has failed. */
  check(): void {
    this.poll();
    const error = this.takeError();
    if (error) throw error;
  }

  /** Returns the first of `count` consecutive free ids. */
  newIds(count = 1): number {
    this.nextId += count;
    return this.nextId - count;
  }

  /** Queues a call, and returns its first output's id. It is encoded and sent once for each `key`. */
  run(key: string, encode: () => pb.Call, inputs: number[], outputCount: number): number {
    if (this.preparedSetbacks !== this.setbacks || this.prepared.size >= MAX_PREPARED_CALLS) {
      this.release([...this.prepared.values()]);
      this.prepared.clear();
      this.preparedSetbacks = this.setbacks;
    }
    let prepared = this.prepared.get(key);
    if (prepared === undefined) {
      prepared = this.newIds();
      this.push({ prepare: { id: prepared, call: encode() } });
      this.prepared.set(key, prepared);
    }
    const firstId = this.newIds(outputCount);
    const outputs: number[] = [];
    for (let i = 0; i < outputCount; i++) outputs.push(firstId + i);
    this.push({ run: { prepared, inputs, outputs } });
    return firstId;
  }

  /** Releases the call that `run` sent for `key`. */
  forget(key: string): void {
    const prepared = this.prepared.get(key);
    if (prepared !== undefined) this.release([prepared]);
    this.prepared.delete(key);
  }

  /** Stores a tensor and returns its id. Its data is copied before this returns, unless `owned`. */
  upload(tensor: Tensor, owned: boolean): number {
    const id = this.newIds();
    this.batchBytes += byteLength(tensor);
    const sendNow = !owned || this.batchBytes >= BATCH_BYTES;
    for (const command of uploadCommands(id, tensor)) {
      this.push(command);
      if (sendNow) this.flushWithBackpressure();
    }
    return id;
  }

  release(ids: number[]): void {
    if (this.ended) return;
    this.queue.release(ids);
    this.flushSoon();
  }

  /** Blocks for a command's reply. */
  askSync(command: pb.Command): pb.Reply {
    return this.block((outcome) => this.queue.ask(command, outcome));
  }

  readSync(id: number): Tensor {
    const tensor = this.salvage(id);
    this.check();
    return tensor;
  }

  /** As `readSync`, but throws only if this tensor cannot be had. */
  salvage(id: number): Tensor {
    return this.block((outcome) => this.queue.read(id, outcome));
  }

  async read(id: number): Promise<Tensor> {
    const tensor = await new Promise<Tensor>((resolve, reject) => {
      this.request((outcome) => this.queue.read(id, outcome), { resolve, reject });
      this.port.ref();
    });
    if (this.deferred) this.check();
    return tensor;
  }

  /** Closes once the reads that are under way have their answers. */
  finish(): void {
    this.blockUntil(() => !this.queue.awaitsReplies);
    this.close();
  }

  close(): void {
    this.end(new TensordError('CANCELLED', 'the tensord backend was disposed'));
  }

  private push(command: pb.Command): void {
    const limit = this.batchCommands;
    if (this.queue.batchLength >= limit) {
      this.flushWithBackpressure();
      this.batchCommands = Math.min(2 * limit, MAX_BATCH_COMMANDS);
    }
    this.queue.push(command);
    this.flushSoon();
  }

  /** Sends a command now. If it fails after a queued one did, that one's error is the cause. */
  private request<Result>(
    enqueue: (outcome: Outcome<Result>) => void,
    outcome: Outcome<Result>,
  ): void {
    if (this.ended) this.check();
    enqueue({
      resolve: (result) => outcome.resolve(result),
      reject: (error) => outcome.reject(this.takeError() ?? error),
    });
    this.flush();
  }

  private block<Result>(enqueue: (outcome: Outcome<Result>) => void): Result {
    let settled: { result: Result } | { error: Error } | undefined;
    this.request(enqueue, {
      resolve: (result) => (settled = { result }),
      reject: (error) => (settled = { error }),
    });
    this.blockUntil(() => settled !== undefined);
    if ('result' in settled!) return settled.result;
    Error.captureStackTrace(settled!.error); // Shows the caller, where it showed the decoding.
    throw settled!.error;
  }

  private blockUntil(done: () => boolean, timeoutMs = Infinity): void {
    for (this.poll(); !done() && !this.ended; this.poll()) {
      if (
        Atomics.wait(this.counters, Counter.Changes, this.seenChanges, timeoutMs) === 'timed-out'
      ) {
        this.handle({ kind: 'ended', code: 'INTERNAL', reason: 'the I/O thread did not start' });
      }
    }
  }

  /** Handles the events that have arrived, without waiting for the event loop. */
  private poll(): void {
    const changes = Atomics.load(this.counters, Counter.Changes);
    if (changes === this.seenChanges) return;
    this.seenChanges = changes;
    for (let received; !this.ended && (received = receiveMessageOnPort(this.port));) {
      this.handle(received.message as SessionEvent);
    }
  }

  private handle(event: SessionEvent): void {
    if (event.kind === 'ended') {
      this.end(new TensordError(event.code, this.explainEnd(event)));
    } else if (event.kind === 'kernels') {
      this.kernels = pb.decode('ListKernelsResponse', event.message).kernels;
    } else {
      try {
        if (this.queue.receive(event.message).draining) {
          this.isDraining = true;
          setImmediate(this.onDraining);
        }
      } catch (error) {
        // A tensor too large for this process, say. The rest of the response is lost with it.
        this.handle({ kind: 'ended', code: 'INTERNAL', reason: String(error) });
      }
      if (!this.queue.awaitsReplies) this.port.unref();
    }
  }

  private explainEnd({ code, reason }: SessionEvent & { kind: 'ended' }): string {
    if (this.kernels.length > 0) {
      return (
        `lost the session with tensord at ${this.address}, and its tensors. Call ` +
        `tf.setBackend('tensord') to reconnect, then load them again. Cause: ${reason}`
      );
    }
    const advice =
      code === 'UNAVAILABLE' || code === 'DEADLINE_EXCEEDED'
        ? `Start a server with "tensord --listen=${this.address}" (scripts/serve in a checkout), ` +
          'or set TENSORD_ADDRESS to one that is running. '
        : '';
    return `cannot connect to tensord at ${this.address}. ${advice}Cause: ${reason}`;
  }

  private end(error: TensordError): void {
    this.ended ??= error;
    this.queue.abandon(this.ended);
    this.port.postMessage(null); // Closing alone waits for the event loop.
    this.port.close();
  }

  private defer(error: TensordError, command: number): void {
    if (error.code === 'INVALID_ARGUMENT') return; // One request's bad index must not fail another.
    if (command < this.reportedBefore || this.deferred) return;
    this.deferred = error;
    this.setbacks++;
  }

  /** Returns a new error, so that its stack shows the caller. */
  private takeError(): TensordError | undefined {
    const error = this.ended ?? this.deferred;
    if (!error) return undefined;
    this.deferred = undefined;
    this.reportedBefore = this.queue.nextNumber;
    return new TensordError(error.code, error.message);
  }

  private flushSoon(): void {
    if (this.flushScheduled) return;
    this.flushScheduled = true;
    setImmediate(() => {
      this.flushScheduled = false;
      this.flush();
    });
  }

  private flushWithBackpressure(): void {
    this.flush();
    this.blockUntil(() => Atomics.load(this.counters, Counter.UnsentBytes) <= MAX_UNSENT_BYTES);
  }

  private flush(): void {
    if (this.queue.batchLength === 0) return;
    const request = transferable(this.queue.takeBatch());
    this.batchBytes = 0;
    this.batchCommands = FIRST_BATCH_COMMANDS;
    Atomics.add(this.counters, Counter.UnsentBytes, request.length);
    this.port.postMessage(request, [request.buffer]);
  }
}
