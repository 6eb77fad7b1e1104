// A service on the backend, while its servers are restarted.

import assert from 'node:assert/strict';
import { describe, it, type TestContext } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { configure } from 'tensord/tfjs';
import * as tf from 'tensord/tfjs-node';
import { startBalancer } from './support/balancer';
import { type Server, startAfter, startServer } from './support/server';

/** So that a server which the backend does not leave fails the test by its timeout. */
const PATIENT = '--drain_timeout=10m';
const OPTIONS = { timeout: 60_000 };

type Route = (t: TestContext, replicas: string[]) => string | Promise<string>;

const byList: Route = (_, replicas) => `ipv4:${replicas.join()}`;
const byBalancer: Route = async (t, replicas) => {
  const balancer = await startBalancer(replicas);
  t.after(() => balancer.stop());
  return balancer.address;
};

const SETUPS: [name: string, replicas: number, route: Route][] = [
  ['one server', 1, (_, [address]) => address],
  ['two replicas of one name', 2, byList],
  ['two replicas behind a balancer', 2, byBalancer],
];

async function useReplicas(t: TestContext, count: number, route: Route): Promise<Server[]> {
  const servers = await Promise.all(Array.from({ length: count }, () => startServer(PATIENT)));
  t.after(() => Promise.all(servers.map((server) => server.stop())));
  const addresses = servers.map(({ address }) => address);
  configure({ address: await route(t, addresses) });
  await tf.setBackend('tensord');
  return servers;
}

describe('a rolling restart', () => {
  for (const [name, count, route] of SETUPS) {
    for (const callers of [0, 4]) {
      const service = callers ? 'a busy service' : 'an idle service';
      it(`of ${name} fails no request of ${service}, and keeps its state`, OPTIONS, async (t) => {
        const servers = await useReplicas(t, count, route);
        const model = tf.sequential({
          layers: [tf.layers.dense({ units: 100, inputShape: [100] })],
        });
        const predict = () => (model.predict(tf.ones([1, 100])) as tf.Tensor).data();
        const expected = await predict();
        const counts = tf.variable(tf.zeros([5000]));
        let [served, restarted] = [0, false];
        const serve = async () => {
          tf.tidy(() => counts.assign(counts.add(1)));
          served++;
          assert.deepEqual(await predict(), expected);
        };
        const keepServing = async () => {
          while (!restarted) await serve().then(() => sleep(5));
        };
        const restartAll = async () => {
          for (const [i, server] of servers.entries()) {
            const successor = startAfter(server, PATIENT);
            await server.stop('SIGTERM');
            servers[i] = await successor;
            await serve();
          }
          restarted = true;
        };
        for (let i = 0; i < callers * 2 + 1; i++) await serve(); // A busy one's model is replayed.
        await Promise.all([restartAll(), ...Array.from({ length: callers }, keepServing)]);
        assert.equal((await counts.data())[4999], served);
      });
    }
  }

  it('keeps the other tensors when queued work has just been refused', OPTIONS, async (t) => {
    const server = await startServer(PATIENT, '--memory_limit=64MiB');
    t.after(() => server.stop());
    configure({ address: server.address });
    await tf.setBackend('tensord');
    const kept = tf.tidy(() => tf.range(0, 5000).neg());
    const large = () => tf.fill([1 << 21], 1);
    large().dispose();
    server.freeze();
    tf.dispose(Array.from({ length: 20 }, large));
    process.kill(server.pid, 'SIGCONT');

    const starting = startAfter(server);
    await server.stop('SIGTERM');
    const successor = await starting;
    t.after(() => successor.stop());
    assert.equal((await kept.data())[4999], -4999);
  });

  it('passes over a replica that goes away as the session opens', OPTIONS, async (t) => {
    const server = await startServer();
    t.after(() => server.stop());
    const balancer = await startBalancer([server.address], { cutsFirst: true });
    t.after(() => balancer.stop());
    configure({ address: balancer.address });
    await tf.setBackend('tensord');
    assert.equal(tf.neg(1).arraySync(), -1);
  });
});
