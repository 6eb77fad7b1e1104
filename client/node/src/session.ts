import { type Attrs, encodeAttrs } from './attrs';
import type { Channel, Stream } from './channel';
import { decodeSpec, uploadCommands } from './codec';
import { CommandQueue, type Outcome } from './commands';
import { TensordError } from './error';
import { encodeGraph, type Graph } from './graph';
import type { CallOptions } from './options';
import type * as pb from './protocol';
import { type Tensor, type TensorLike, type TensorSpec, toTensor } from './tensor';

/** A tensor that a session keeps on the server. */
export type RemoteTensor = TensorSpec & { readonly [remote]: true };
declare const remote: unique symbol;

type Inputs = Readonly<Record<string, RemoteTensor>>;

/** A call's outputs take consecutive ids, and their number is known only once it has run. */
const IDS_PER_CALL = 2 ** 20;

/**
 * Keeps tensors on one server until they are released or the session ends. A call that fails
 * leaves the session usable. An open session keeps the process alive.
 */
export class Session {
  // Only an upload fails unclaimed, and the Describe that follows it fails with the same error.
  private readonly queue = new CommandQueue(() => {});
  private readonly ids = new WeakMap<RemoteTensor, number>();
  private readonly stream: Stream;
  private readonly ended: Promise<void>;
  private nextId = 1;
  private failure?: Error;

  /** @internal */
  constructor(
    channel: Channel,
    options: CallOptions,
    private readonly maxRequestBytes = Infinity,
  ) {
    options.signal?.throwIfAborted();
    let onEnded: () => void;
    this.ended = new Promise((resolve) => (onEnded = resolve));
    this.stream = channel.openSession(
      options,
      (response) => this.queue.receive(response),
      (error) => {
        this.failure ??= error ?? new TensordError('UNAVAILABLE', 'the server ended the session');
        this.queue.abandon(error ?? this.failure);
        onEnded();
      },
    );
  }

  /** Uploads a tensor of any size. Its data must not change until the promise settles. */
  async put(value: TensorLike): Promise<RemoteTensor> {
    const id = this.nextId++;
    for (const command of uploadCommands(id, toTensor('tensor', value), this.maxRequestBytes)) {
      if (command.put) this.queue.push(command);
      else await this.sendAndWaitForRoom(command);
    }
    const [[, tensor]] = await this.store(id, { describe: { ids: [id] } });
    return tensor;
  }

  /** Runs a kernel. Its outputs stay on the server. */
  async run(kernel: string, inputs: Inputs, attrs?: Attrs): Promise<RemoteTensor[]> {
    const outputs = await this.call({ kernel, attrs: encodeAttrs(attrs) }, inputs);
    return outputs.map(([, tensor]) => tensor);
  }

  async runGraph(graph: Graph, inputs: Inputs = {}): Promise<Record<string, RemoteTensor>> {
    return Object.fromEntries(await this.call({ graph: encodeGraph(graph) }, inputs));
  }

  async runModel(model: string, inputs: Inputs): Promise<Record<string, RemoteTensor>> {
    return Object.fromEntries(await this.call({ model }, inputs));
  }

  async read(tensor: RemoteTensor): Promise<Tensor> {
    const id = this.idOf('tensor', tensor);
    return this.request<Tensor>((outcome) => this.queue.read(id, outcome));
  }

  /** Frees tensors on the server, once the calls already made are done with them. */
  release(...tensors: RemoteTensor[]): void {
    const ids = [...new Set(tensors)].map((tensor) => this.idOf('tensor', tensor));
    for (const tensor of tensors) this.ids.delete(tensor);
    this.free(ids);
  }

  /** Lets the calls already made finish, then frees all tensors. */
  close(): Promise<void> {
    if (!this.failure) this.stream.end();
    this.failure ??= new TensordError('FAILED_PRECONDITION', 'the session is closed');
    return this.ended;
  }

  private call(
    call: Omit<pb.Call, 'inputNames'>,
    named: Inputs,
  ): Promise<[string, RemoteTensor][]> {
    const inputs = Object.entries(named).map(([name, tensor]) =>
      this.idOf(`input "${name}"`, tensor),
    );
    const id = this.nextId;
    this.nextId += IDS_PER_CALL;
    const run = { call: { ...call, inputNames: Object.keys(named) }, inputs, outputs: [id] };
    return this.store(id, { run: { ...run, consecutiveOutputs: true, describe: true } });
  }

  /** Sends a command that describes the tensors from `firstId` on, and returns them by name. */
  private async store(firstId: number, command: pb.Command): Promise<[string, RemoteTensor][]> {
    try {
      const { description } = await this.request<pb.Reply>((outcome) =>
        this.queue.ask(command, outcome),
      );
      return description!.tensors.map((described, i) => {
        const tensor = decodeSpec(described) as RemoteTensor;
        this.ids.set(tensor, firstId + i);
        return [description!.names[i], tensor];
      });
    } catch (error) {
      this.free([firstId]); // It holds the error.
      throw error;
    }
  }

  private request<Result>(enqueue: (outcome: Outcome<Result>) => void): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      enqueue({ resolve, reject });
      this.send();
    });
  }

  private async sendAndWaitForRoom(command: pb.Command): Promise<void> {
    if (this.failure) throw this.failure;
    this.queue.push(command);
    await Promise.race([new Promise<void>((resolve) => this.send(resolve)), this.ended]);
  }

  private free(ids: number[]): void {
    if (this.failure) return;
    this.queue.release(ids);
    this.send();
  }

  private send(written = () => {}): void {
    this.stream.write(this.queue.takeBatch(), written);
  }

  private idOf(label: string, tensor: RemoteTensor): number {
    const id = this.ids.get(tensor);
    if (id === undefined) throw new TypeError(`${label} was released, or is not from this session`);
    return id;
  }
}
