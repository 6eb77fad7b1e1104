import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

export const PACKAGE_DIR = dirname(require.resolve('tensord/package.json'));
const BIN_DIR = process.env.TENSORD_BIN_DIR ?? join(PACKAGE_DIR, '../../build/bin');

export interface Server {
  address: string;
  pid: number;
  /** Returns once every thread has stopped, which a signal alone does not wait for. */
  freeze(): void;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** Starts a real server, on a free port unless the flags name one. It ends with this process. */
export function startServer(...flags: string[]): Promise<Server> {
  return start([join(BIN_DIR, 'tensord'), '--listen=127.0.0.1:0', ...flags]);
}

/** Starts one in the place of `old` once that has exited, even if this thread is blocked by then. */
export function startAfter(old: Server, ...flags: string[]): Promise<Server> {
  const script = `while grep -qs 'State:.[^Z]' /proc/${old.pid}/status; do sleep 0.1; done; sleep 0.3; exec "$@"`;
  return start([
    'sh',
    '-c',
    script,
    'sh',
    join(BIN_DIR, 'tensord'),
    `--listen=${old.address}`,
    ...flags,
  ]);
}

async function start([program, ...args]: string[]): Promise<Server> {
  const child = spawn(program, args, {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  await once(child, 'spawn');
  const closed = once(child, 'close').finally(() => process.off('exit', kill));

  const log: string[] = [];
  const address = await new Promise<string>((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => {
      log.push(line);
      const match = /listening on ([^\s,;]+)/.exec(line);
      if (match) resolve(match[1]);
    });
    void closed.then(() => reject(new Error(`the server did not start:\n${log.join('\n')}`)));
  });
  child.on('close', (code, signal) => {
    if (!child.killed)
      console.error(`the server died (${signal ?? code}):\n${log.slice(-20).join('\n')}`);
  });
  return {
    address,
    pid: child.pid!,
    freeze() {
      process.kill(child.pid!, 'SIGSTOP');
      const tasks = `/proc/${child.pid}/task`;
      const runs = (task: string) =>
        !readFileSync(`${tasks}/${task}/stat`, 'utf8').includes(') T ');
      while (readdirSync(tasks).some(runs));
    },
    async stop(signal = 'SIGKILL') {
      child.kill(signal);
      await closed;
    },
  };
}

const temporaryDirs: string[] = [];
process.on('exit', () => temporaryDirs.forEach((dir) => rmSync(dir, { recursive: true })));

/** A folder that is removed when this process ends. */
export function temporaryDir(): string {
  const dir = mkdtempSync(join(tmpdir(), 'tensord-node-'));
  temporaryDirs.push(dir);
  return dir;
}

/** Waits for something that the server does in its own time. */
export async function eventually(what: string, holds: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + 30_000;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`timed out waiting until ${what}`);
    await sleep(50);
  }
}
