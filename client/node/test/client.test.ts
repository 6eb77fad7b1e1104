import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type Graph, type Tensor, type TensorLike } from 'tensord';
import { eventually, type Server, startServer, temporaryDir } from './support/server';

const floats = (...values: number[]) => new Float32Array(values);
const ramp = (length: number) => Float32Array.from({ length }, (_, i) => i);
const bytes = (text: string) => new TextEncoder().encode(text);

const TOP_OF_SUM: Graph = {
  nodes: [
    { name: 'sum', kernel: 'Add', inputs: { a: 'x', b: 'offset' } },
    { name: 'top', kernel: 'TopK', inputs: { x: 'sum' }, attrs: { k: 1 } },
  ],
  constants: { offset: floats(10, 0) },
  outputs: ['top', 'top:1'],
};

/** Minutes of arithmetic on little memory. */
const ENDLESS: Graph = {
  nodes: [
    { name: 'm0', kernel: 'Fill', attrs: { shape: [2048, 2048], value: 0, dtype: 'float32' } },
    ...Array.from({ length: 5000 }, (_, i) => ({
      name: `m${i + 1}`,
      kernel: 'BatchMatMul',
      inputs: { a: `m${i}`, b: `m${i}` },
    })),
  ],
  outputs: ['m5000'],
};

const ROUND_TRIPS: Record<string, Tensor> = {
  float32: { dtype: 'float32', shape: [2, 2], data: floats(-0, NaN, Infinity, 1e-45) },
  float64: { dtype: 'float64', shape: [1], data: new Float64Array([Math.PI]) },
  int8: { dtype: 'int8', shape: [1], data: new Int8Array([-128]) },
  int16: { dtype: 'int16', shape: [1], data: new Int16Array([-300]) },
  int32: { dtype: 'int32', shape: [1], data: new Int32Array([-(2 ** 31)]) },
  int64: { dtype: 'int64', shape: [1], data: new BigInt64Array([2n ** 62n + 1n]) },
  uint8: { dtype: 'uint8', shape: [1], data: new Uint8Array([255]) },
  uint16: { dtype: 'uint16', shape: [1], data: new Uint16Array([65535]) },
  bool: { dtype: 'bool', shape: [2], data: new Uint8Array([1, 0]) },
  float16: { dtype: 'float16', shape: [1], data: new Uint16Array([0x3c00]) },
  bfloat16: { dtype: 'bfloat16', shape: [1], data: new Uint16Array([0x3f80]) },
  complex64: { dtype: 'complex64', shape: [2], data: floats(1, 2, 3, 4) },
  string: { dtype: 'string', shape: [3], data: [bytes('é'), bytes(''), new Uint8Array([255])] },
  'a scalar': { dtype: 'float32', shape: [], data: floats(7) },
  'an empty tensor': { dtype: 'float32', shape: [3, 0], data: floats() },
  'part of a buffer': { dtype: 'float32', shape: [2], data: ramp(8).subarray(3, 5) },
  'several chunks': { dtype: 'complex64', shape: [400_001], data: ramp(800_002) },
  'several chunks of strings': {
    dtype: 'string',
    shape: [3000],
    data: Array.from({ length: 3000 }, (_, i) => bytes(`${i}`.repeat(300))),
  },
};

let server: Server;
let client: Client;

before(async () => {
  const models = temporaryDir();
  const relu = {
    inputs: [{ name: 'x', dtype: 'DT_FLOAT', shape: { dim: [{ size: -1 }] } }],
    nodes: [{ name: 'y', kernel: 'Relu', inputs: { x: 'x' } }],
    outputs: ['y'],
    formatVersion: 1,
  };
  writeFileSync(join(models, 'relu.json'), JSON.stringify(relu));
  writeFileSync(join(models, 'broken.json'), '{');
  server = await startServer(`--models=${models}`);
  client = new Client(server.address);
});

after(async () => {
  client.close();
  await server.stop();
});

describe('Client', () => {
  for (const [name, x] of Object.entries(ROUND_TRIPS)) {
    it(`carries ${name} both ways`, async () => {
      assert.deepEqual(await client.run('Identity', { x }), [x]);
    });
  }

  it('takes bare arrays as vectors', async () => {
    assert.deepEqual(await client.run('Equal', { a: ['a', 'b'], b: [bytes('a'), 'c'] }), [
      { dtype: 'bool', shape: [2], data: new Uint8Array([1, 0]) },
    ]);
  });

  it('sends attributes, and leaves out undefined ones', async () => {
    const x = { data: floats(1, 2, 3, 4), shape: [2, 2] };
    const [sum] = await client.run('Sum', { x }, { axis: [0], keepDims: undefined });
    assert.deepEqual(sum, { dtype: 'float32', shape: [2], data: floats(4, 6) });
    const [filled] = await client.run(
      'Fill',
      {},
      { shape: [1], value: -Infinity, dtype: 'float32' },
    );
    assert.deepEqual(filled.data, floats(-Infinity));
  });

  it('runs a graph', async () => {
    const outputs = await client.runGraph(TOP_OF_SUM, { x: floats(1, 5) });
    assert.deepEqual([outputs.top.data, outputs['top:1'].data], [floats(11), new Int32Array([0])]);
  });

  it('lists and runs a stored model', async () => {
    const [{ digest, ...model }] = await client.listModels();
    assert.match(digest, /^[0-9a-f]{64}$/);
    assert.deepEqual(model, {
      name: 'relu',
      inputs: [{ name: 'x', dtype: 'float32', shape: [-1] }],
      outputs: ['y'],
      outputTypes: [{ name: 'y', dtype: 'float32', shape: [-1] }],
      version: 1,
    });
    assert.deepEqual((await client.runModel('relu', { x: floats(-1, 2) })).y.data, floats(0, 2));
  });

  it('says why a model is not served', async () => {
    await assert.rejects(client.runModel('broken', {})); // Waits until it has been tried.
    const [{ name, kind, reason }] = await client.listModelProblems();
    assert.deepEqual([name, kind], ['broken', 'failed']);
    assert.match(reason, /JSON/i);
  });

  it('describes the kernels', async () => {
    const sum = (await client.listKernels()).find(({ name }) => name === 'Sum');
    assert.equal(sum?.inputs[0].arity, 'required');
    assert.equal(sum.attrs.find(({ name }) => name === 'keepDims')?.defaultValue, false);
  });

  const BAD_TENSORS: [string, unknown, RegExp][] = [
    ['a number', 3, /input "x": expected a typed array or \{data, shape\}, got 3/],
    ['null', null, /expected a typed array/],
    ['numbers in a plain array', [1, 2], /put numbers in a typed array/],
    ['an array type that has no dtype', new DataView(new ArrayBuffer(4)), /expected a typed array/],
    ['too few elements', { data: floats(1), shape: [2] }, /shape \[2\] needs 2 elements, got 1/],
    ['a negative size', { data: floats(1), shape: [-1, -1] }, /integers of at least 0/],
    ['an unknown dtype', { data: floats(1), dtype: 'float' }, /dtype must be one of float32/],
    ['data of another dtype', { data: floats(1), dtype: 'int32' }, /must be of type Int32Array/],
  ];
  for (const [name, x, message] of BAD_TENSORS) {
    it(`refuses ${name}`, () =>
      assert.rejects(client.run('Relu', { x: x as TensorLike }), { name: 'TypeError', message }));
  }

  it("rejects with the server's code and message", async () => {
    await assert.rejects(client.run('Rleu', {}), {
      name: 'TensordError',
      code: 'NOT_FOUND',
      message: /Rleu/,
    });
    await assert.rejects(client.run('Add', { a: ramp(2), b: ramp(3) }), {
      code: 'INVALID_ARGUMENT',
    });
  });

  it('gives up at the deadline', () =>
    assert.rejects(client.runGraph(ENDLESS, {}, { timeoutMs: 200 }), {
      code: 'DEADLINE_EXCEEDED',
    }));

  it("rejects with an aborted signal's reason", async () => {
    await assert.rejects(client.runGraph(ENDLESS, {}, { signal: AbortSignal.timeout(200) }), {
      name: 'TimeoutError',
    });
    await assert.rejects(client.serverInfo({ signal: AbortSignal.abort() }), {
      name: 'AbortError',
    });
  });

  it('reissues a call that a killed server broke, and names the address once none is left', async (t) => {
    const doomed = await startServer();
    const standby = new Client(doomed.address);
    t.after(() => standby.close());
    const graph = { nodes: ENDLESS.nodes.slice(0, 11), outputs: ['m10'] };
    const result = standby.runGraph(graph);
    await eventually(
      'the call runs',
      async () => (await standby.serverInfo()).memoryUsedBytes > 2 ** 24,
    );
    await doomed.stop();
    const successor = await startServer(`--listen=${doomed.address}`);
    t.after(() => successor.stop());
    assert.deepEqual((await result).m10.shape, [2048, 2048]);

    await successor.stop();
    await assert.rejects(standby.serverInfo(), {
      code: 'UNAVAILABLE',
      message: new RegExp(doomed.address),
    });
  });

  it('balances over the addresses of a target', async (t) => {
    const other = await startServer('--workers=7');
    const both = new Client(`ipv4:${server.address},${other.address}`);
    t.after(() => (both.close(), other.stop()));
    const seen = new Set<number>();
    await eventually(
      'both have answered',
      async () => seen.add((await both.serverInfo()).workers).size === 2,
    );
  });

  it('connects with TLS, a client certificate and a token', async (t) => {
    const cwd = temporaryDir();
    const request =
      'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext subjectAltName=DNS:localhost';
    execFileSync('openssl', `${request} -keyout key -out cert`.split(' '), {
      cwd,
      stdio: 'ignore',
    });
    writeFileSync(join(cwd, 'token'), 'sesame\n');
    const secure = await startServer(
      `--tls_cert=${cwd}/cert`,
      `--tls_key=${cwd}/key`,
      `--tls_client_ca=${cwd}/cert`,
      `--token_file=${cwd}/token`,
    );
    t.after(() => secure.stop());

    const address = secure.address.replace('127.0.0.1', 'localhost');
    const [cert, key] = ['cert', 'key'].map((file) => readFileSync(join(cwd, file)));
    const tls = { ca: cert, cert, key };
    const [y] = await new Client({ address, tls, token: 'sesame\r\n' }).run('Neg', {
      x: floats(1),
    });
    assert.deepEqual(y.data, floats(-1));
    await assert.rejects(new Client({ address, tls, token: 'barley' }).serverInfo(), {
      code: 'UNAUTHENTICATED',
    });
    await assert.rejects(new Client({ address, tls: { ca: cert }, token: 'sesame' }).serverInfo(), {
      code: 'UNAVAILABLE',
    });
    assert.throws(
      () => new Client({ address, token: 'two\nlines' }),
      /one line of printable ASCII$/,
    );
  });
});

describe('Session', () => {
  for (const [name, x] of Object.entries(ROUND_TRIPS)) {
    it(`stores and reads ${name}`, async (t) => {
      const session = client.session();
      t.after(() => session.close());
      assert.deepEqual(await session.read(await session.put(x)), x);
    });
  }

  it('runs kernels, graphs and models at once on resident tensors', async (t) => {
    const session = client.session();
    t.after(() => session.close());
    const x = await session.put(floats(-1, 50));
    const [parts, { top }, { y }] = await Promise.all([
      session.run('Unpack', { value: x }, { axis: 0 }),
      session.runGraph(TOP_OF_SUM, { x }),
      session.runModel('relu', { x }),
    ]);
    assert.deepEqual(y, { dtype: 'float32', shape: [2] });
    const read = await Promise.all([...parts, top, y].map((tensor) => session.read(tensor)));
    assert.deepEqual(
      read.map(({ data }) => data),
      [floats(-1), floats(50), floats(50), floats(0, 50)],
    );
  });

  it("outlives its connection's age, and the keepalive after that", async (t) => {
    const aging = await startServer('--max_connection_age=200ms');
    t.after(() => aging.stop());
    const realSecond = sleep(1000);
    t.mock.timers.enable({ apis: ['setTimeout'] });
    const session = new Client(aging.address).session();
    const x = await session.put(floats(1, 2));
    await realSecond;
    t.mock.timers.tick(60_000);
    assert.deepEqual((await session.read(x)).data, floats(1, 2));
    await session.close();
  });

  it('goes on after a failure, and frees what is released', async (t) => {
    const session = client.session();
    t.after(() => session.close());
    const [large, small] = await Promise.all([session.put(ramp(1 << 22)), session.put(ramp(3))]);
    await assert.rejects(session.run('Add', { a: large, b: small }), { code: 'INVALID_ARGUMENT' });
    assert.ok((await client.serverInfo()).memoryUsedBytes >= 1 << 24);
    session.release(large);
    await assert.rejects(session.read(large), /was released/);
    await eventually(
      'it is freed',
      async () => (await client.serverInfo()).memoryUsedBytes < 1 << 22,
    );
    assert.deepEqual((await session.read(small)).data, ramp(3));
  });

  it('finishes its calls when closed, and takes no more', async () => {
    const session = client.session();
    const x = await session.put(floats(1));
    const reading = session.read(x);
    await session.close();
    assert.deepEqual((await reading).data, floats(1));
    await assert.rejects(session.read(x), { code: 'FAILED_PRECONDITION' });
  });

  it('ends when its signal aborts', () =>
    assert.rejects(client.session({ signal: AbortSignal.timeout(200) }).runGraph(ENDLESS), {
      name: 'TimeoutError',
    }));

  it('refuses an upload over the limit, and fails once the server is gone', async (t) => {
    const small = await startServer('--memory_limit=64MiB');
    t.after(() => small.stop());
    const session = new Client(small.address).session();
    await assert.rejects(session.put(new Float32Array(20 << 20)), { code: 'RESOURCE_EXHAUSTED' });
    const x = await session.put(floats(1));
    await small.stop();
    await assert.rejects(session.read(x), { code: 'UNAVAILABLE' });
    await assert.rejects(session.put(ramp(1 << 20)), { code: 'UNAVAILABLE' });
  });
});
