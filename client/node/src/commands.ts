import { TensorAssembler } from './codec';
import { codeName, TensordError } from './error';
import * as pb from './protocol';
import type { Tensor } from './tensor';

/** Told once how a command ended. */
export interface Outcome<Result> {
  resolve(result: Result): void;
  reject(error: Error): void;
}

interface Waiter {
  /** Returns whether this was the command's last reply. */
  accept(reply: pb.Reply): boolean;
  reject(error: Error): void;
}

/** Numbers and batches a session's commands, and matches replies to them. Does no I/O. */
export class CommandQueue {
  private batch: pb.Command[] = [];
  private count = 0;
  private readonly waiters = new Map<number, Waiter>();

  /** `unclaimed` hears of each failed command that nobody waits for. */
  constructor(private readonly unclaimed: (error: TensordError, command: number) => void) {}

  /** The number that the next command gets. */
  get nextNumber(): number {
    return this.count;
  }

  get batchLength(): number {
    return this.batch.length;
  }

  get awaitsReplies(): boolean {
    return this.waiters.size > 0;
  }

  /** Queues a command that is silent when it succeeds. */
  push(command: pb.Command): void {
    this.batch.push(command);
    this.count++;
  }

  release(ids: number[]): void {
    const last = this.batch.at(-1)?.release;
    if (last) for (const id of ids) last.ids.push(id);
    else if (ids.length > 0) this.push({ release: { ids } });
  }

  /** Queues a command that is answered with one reply. */
  ask(command: pb.Command, outcome: Outcome<pb.Reply>): void {
    this.expect(command, outcome, (reply) => reply);
  }

  read(id: number, outcome: Outcome<Tensor>): void {
    let assembler: TensorAssembler | undefined;
    this.expect({ read: { id, encoding: pb.ENCODING_RAW } }, outcome, ({ chunk }) => {
      const values = chunk?.tensor ?? {};
      assembler ??= new TensorAssembler(values);
      assembler.append(values);
      return assembler.complete ? assembler.tensor : undefined;
    });
  }

  /** Serializes the queued commands as one request. Their tensors are no longer borrowed. */
  takeBatch(): Uint8Array {
    const commands = this.batch;
    this.batch = [];
    return pb.encode('SessionRequest', { commands });
  }

  receive(response: Uint8Array): { draining: boolean } {
    const { replies, draining } = pb.decode('SessionResponse', response);
    for (const reply of replies) {
      const command = pb.toNumber(reply.command);
      const waiter = this.waiters.get(command);
      if (reply.error) {
        const error = new TensordError(codeName(reply.error.code), reply.error.message);
        this.waiters.delete(command);
        if (waiter) waiter.reject(error);
        else this.unclaimed(error, command);
      } else if (waiter?.accept(reply)) {
        this.waiters.delete(command);
      }
    }
    return { draining };
  }

  /** Fails every command that still waits. */
  abandon(error: Error): void {
    for (const waiter of this.waiters.values()) waiter.reject(error);
    this.waiters.clear();
    this.batch = [];
  }

  private expect<Result>(
    command: pb.Command,
    outcome: Outcome<Result>,
    resultOf: (reply: pb.Reply) => Result | undefined,
  ): void {
    this.waiters.set(this.count, {
      reject: (error) => outcome.reject(error),
      accept(reply) {
        const result = resultOf(reply);
        if (result !== undefined) outcome.resolve(result);
        return result !== undefined;
      },
    });
    this.push(command);
  }
}
