// The package as users get it: packed, and installed outside the checkout.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { PACKAGE_DIR, type Server, startServer, temporaryDir } from './support/server';

const project = temporaryDir();
let server: Server;

/** A program that does not exit by itself runs into the time limit. */
function run(program: string, ...args: string[]): string {
  const env = { ...process.env, TENSORD_ADDRESS: server.address };
  return execFileSync(program, args, { cwd: project, env, encoding: 'utf8', timeout: 600_000 });
}

const install = (name: string) =>
  run('npm', 'install', '--silent', '--ignore-scripts', '--prefer-offline', '--no-audit', name);

before(async () => {
  const models = temporaryDir();
  const nodes = [{ name: 'y', kernel: 'Neg', inputs: { x: 'x' } }];
  const model = { inputs: [{ name: 'x' }], nodes, outputs: ['y'], formatVersion: 1 };
  writeFileSync(join(models, 'negate.json'), JSON.stringify(model));
  server = await startServer(`--models=${models}`);
  writeFileSync(join(project, 'package.json'), '{}');
  // Packing builds, and other tests are using dist/ meanwhile.
  const copy = temporaryDir();
  for (const file of ['dist', 'README.md'])
    cpSync(join(PACKAGE_DIR, file), join(copy, file), { recursive: true });
  const manifest = JSON.parse(readFileSync(join(PACKAGE_DIR, 'package.json'), 'utf8')) as object;
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  install(`./${run('npm', 'pack', '--silent', copy).trim()}`);
});

after(() => server.stop());

describe('without TensorFlow.js', () => {
  it('runs a model, by require and by import', () => {
    const use =
      "new Client().runModel('negate', { x: new Int32Array([1]) }).then(({ y }) => console.log(y.data[0]))";
    assert.equal(run('node', '-e', `const { Client } = require('tensord'); ${use}`), '-1\n');
    assert.equal(
      run('node', '--input-type=module', '-e', `import { Client } from 'tensord'; ${use}`),
      '-1\n',
    );
  });

  it('has a command', () => assert.match(run('npx', '--no', '--', 'tensord', '--help'), /^Usage/));
});

describe('with TensorFlow.js', () => {
  before(() => install('@tensorflow/tfjs@4.22.0'));

  it('registers the backend by require, and exits with tensors still alive', () => {
    const program = `const tf = require('@tensorflow/tfjs'); require('tensord/tfjs');
      tf.setBackend('tensord').then(() => tf.neg(1).data()).then(([y]) => console.log(tf.getBackend(), y))`;
    assert.equal(run('node', '-e', program), 'tensord -1\n');
  });

  // In these files, a comment after a console.log is what it prints.
  const PROGRAMS = [
    'README.md',
    '../../docs/node.md',
    '../examples/node/client.mjs',
    '../examples/node/tfjs.mjs',
  ];
  for (const file of PROGRAMS) {
    it(`runs the examples in ${file}`, () => {
      const text = readFileSync(join(PACKAGE_DIR, file), 'utf8');
      const programs = file.endsWith('.md')
        ? [...text.matchAll(/```js\n(.*?)```/gs)].map(([, code]) => code)
        : [text];
      assert.ok(programs.length > 0);
      for (const program of programs) {
        writeFileSync(join(project, 'example.mjs'), program);
        const printed = [...program.matchAll(/console\.log\(.*; \/\/ (.*\n)/g)].map(
          ([, line]) => line,
        );
        assert.equal(run('node', 'example.mjs'), printed.join(''));
      }
    });
  }

  it('has types that check under strict', () => {
    const program = `import * as tf from '@tensorflow/tfjs';
      import { Client } from 'tensord';
      import { exportModel } from 'tensord/tfjs';
      const [y] = await new Client().run('Neg', { x: new Float32Array(1) });
      export const data: Float32Array | undefined = y.dtype === 'float32' ? y.data : undefined;
      export const file: Uint8Array = await exportModel(tf.sequential());`;
    writeFileSync(join(project, 'typed.mts'), program);
    const flags = '--strict --noEmit --skipLibCheck --module node16 --target es2022'.split(' ');
    assert.equal(run('node', require.resolve('typescript/bin/tsc'), ...flags, 'typed.mts'), '');
  });
});
