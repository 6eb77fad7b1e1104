import {
  type BackendTimingInfo,
  type BackendValues,
  DataStorage,
  type DataType,
  engine,
  KernelBackend,
  type NamedAttrMap,
  type NamedTensorInfoMap,
  type TensorInfo,
} from '@tensorflow/tfjs-core';
import { TensordError } from '../error';
import type { ConnectionOptions } from '../options';
import type { KernelInfo } from '../protocol';
import type { TensorSpec } from '../tensor';
import { bindCall, type GraphCall } from './call';
import { Connection } from './connection';
import { Dispatcher } from './dispatcher';
import { Memo } from './memo';
import { Storage } from './storage';
import { tracedOf } from './trace';

export const BACKEND_NAME = 'tensord';

/** How long an operation waits for the successor of a server that has drained. */
const SUCCESSOR_WAIT_MS = 30_000;

type DataId = TensorInfo['dataId'];

/** Keeps TensorFlow.js's tensors in a session, and runs its kernels there. */
export class TensordBackend extends KernelBackend {
  private readonly storages = new DataStorage<Storage>(this, engine());
  private readonly live = new Set<Storage>();
  private awaitsSuccessor = false;
  private memo = new Memo();
  private kernels = new Map<string, KernelInfo>();
  private session?: Dispatcher;
  private options?: ConnectionOptions;
  private unavailable = new TensordError(
    'FAILED_PRECONDITION',
    "call tf.setBackend('tensord') first",
  );

  /** Opens a session unless one is open with these options. Returns the names of its kernels. */
  connect(options: ConnectionOptions): Iterable<string> {
    if (options !== this.options || !this.session?.connection.isOpen) {
      this.dispose();
      try {
        this.session = new Dispatcher(new Connection(options, () => this.leaveIfDraining()));
      } catch (error) {
        if (error instanceof TensordError) this.unavailable = error;
        throw error;
      }
      this.options = options;
      this.awaitsSuccessor = false;
      this.memo = new Memo();
      this.kernels = new Map(this.connection.kernels.map((kernel) => [kernel.name, kernel]));
    }
    return this.kernels.keys();
  }

  get connection(): Connection {
    return this.dispatcher.connection;
  }

  /** Brings the data over first if another backend has it. */
  readonly storageOf = ({ dataId }: { dataId: DataId }): Storage => this.storages.get(dataId);

  runKernel(
    name: string,
    inputs?: NamedTensorInfoMap,
    attrs?: NamedAttrMap,
  ): TensorInfo | TensorInfo[] {
    this.leaveIfDraining();
    const { dispatcher } = this;
    const kernel = this.kernels.get(name);
    if (!kernel) throw new TensordError('NOT_FOUND', `this tensord server has no kernel ${name}`);
    const call = bindCall(kernel, inputs, attrs, this.storageOf);
    const trace = call.args.map(({ storage }) => tracedOf(storage)).find(Boolean)?.trace;
    const traceOutput = trace?.record(call);

    const { firstId, specs } = dispatcher.run(call);
    const recipes = this.memo.recipesFor(call, specs);
    const outputs = specs.map((spec, i) => {
      const storage = Storage.fromOutput(dispatcher.connection, firstId + i, spec, recipes?.[i]);
      traceOutput?.(storage, spec, i);
      return this.adopt(storage, spec);
    });
    return kernel.outputs.length === 1 ? outputs[0] : outputs;
  }

  runGraph({ signature, encoded }: GraphCall, inputs: TensorInfo[]): TensorInfo[] {
    this.leaveIfDraining();
    const { dispatcher, connection } = this;
    connection.check();
    const ids = inputs.map((input) => this.storageOf(input).idFor(connection, input));
    const { firstId, specs } = dispatcher.dispatch(signature, () => encoded, ids);
    return specs.map((spec, i) =>
      this.adopt(Storage.fromOutput(connection, firstId + i, spec), spec),
    );
  }

  /** Frees what the server keeps of a graph. */
  forgetGraph(signature: string): void {
    this.session?.connection.forget(signature);
  }

  /** Another tensor on the data of `x`. */
  share({ dataId, dtype }: TensorInfo, shape: number[]): TensorInfo {
    this.incRef(dataId);
    return { dataId, dtype, shape };
  }

  override write(values: BackendValues, shape: number[], dtype: DataType): DataId {
    const dataId = {};
    this.connection.check();
    this.move(dataId, values, shape, dtype, 1);
    return dataId;
  }

  override move(
    dataId: DataId,
    values: BackendValues,
    shape: number[],
    dtype: DataType,
    refCount: number,
  ): void {
    const storage = Storage.fromValues(this.connection, values, shape, dtype);
    storage.refCount = refCount;
    this.storages.set(dataId, storage);
    this.live.add(storage);
  }

  override readSync(dataId: DataId): BackendValues {
    const storage = this.toRead(dataId);
    return storage.toValues(storage.readSync(this.connection));
  }

  override async read(dataId: DataId): Promise<BackendValues> {
    const storage = this.toRead(dataId);
    return storage.toValues(await storage.read(this.connection));
  }

  override incRef(dataId: DataId): void {
    this.storages.get(dataId).refCount++;
  }

  override refCount(dataId: DataId): number {
    return this.storages.has(dataId) ? this.storages.get(dataId).refCount : 0;
  }

  override disposeData(dataId: DataId, force = false): boolean {
    if (!this.storages.has(dataId)) return true;
    const storage = this.storages.get(dataId);
    if (--storage.refCount > 0 && !force) return false;
    storage.release();
    this.storages.delete(dataId);
    this.live.delete(storage);
    return true;
  }

  override numDataIds(): number {
    return this.storages.numDataIds();
  }

  override memory(): { unreliable: boolean } {
    return { unreliable: false };
  }

  override floatPrecision(): 32 {
    return 32;
  }

  override time(work: () => void): Promise<BackendTimingInfo> {
    this.connection.askSync({ sync: {} });
    const start = performance.now();
    work();
    this.connection.askSync({ sync: {} });
    return Promise.resolve({ kernelMs: performance.now() - start });
  }

  override dispose(): void {
    this.session?.connection.close();
    this.session = undefined;
  }

  private adopt(storage: Storage, { dtype, shape }: TensorSpec): TensorInfo {
    const dataId = {};
    this.storages.set(dataId, storage);
    this.live.add(storage);
    return { dataId, dtype: dtype as DataType, shape: shape as number[] };
  }

  private toRead(dataId: DataId): Storage {
    const storage = this.storages.get(dataId);
    const traced = tracedOf(storage);
    return traced ? traced.trace.refuseRead(traced) : storage;
  }

  /** Takes every tensor off a server that waits for this session to end, and ends it. */
  private leaveIfDraining(): void {
    const connection = this.session?.connection;
    if (!connection?.isDraining) return;
    for (const storage of this.live) {
      try {
        storage.rescue(connection);
      } catch (error) {
        // It was never computed, or the server is gone. Its next use says that it is lost.
        if (!(error instanceof TensordError)) throw error;
      }
    }
    connection.finish();
    this.session = undefined;
    this.awaitsSuccessor = true;
  }

  private connectToSuccessor(options: ConnectionOptions): void {
    const pause = new Int32Array(new SharedArrayBuffer(4));
    for (const deadline = Date.now() + SUCCESSOR_WAIT_MS; !this.session;) {
      try {
        this.connect(options);
      } catch (error) {
        if (Date.now() > deadline) throw error;
        Atomics.wait(pause, 0, 0, 50);
      }
    }
  }

  private get dispatcher(): Dispatcher {
    if (this.awaitsSuccessor && this.options) this.connectToSuccessor(this.options);
    if (!this.session) throw new TensordError(this.unavailable.code, this.unavailable.message);
    return this.session;
  }
}
