import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { promisify } from 'node:util';
import type { SpecResult } from './support/run-tfjs-suite';
import { startServer, temporaryDir } from './support/server';

/** The specs that fail, each with its reason. */
const EXCLUDED: Record<string, string> = {
  'conv2dTranspose input=8x8x8,output=4x4x8,f=8,s=1,inDepth=8,p=same vec4':
    'No convolution with stride 1 makes 8×8 from 4×4. The CPU backend reads part of the input ' +
    'with the wrong geometry; the server refuses the shapes.',
};

const REQUIRED_PASSES = 4224;

it("passes TensorFlow.js's own specs", async (t) => {
  const server = await startServer();
  t.after(() => server.stop());
  const file = join(temporaryDir(), 'results.json');
  await promisify(execFile)(
    process.execPath,
    [join(__dirname, 'support/run-tfjs-suite.js'), 'tensord', file],
    {
      env: { ...process.env, TENSORD_ADDRESS: server.address },
      maxBuffer: Infinity,
    },
  );

  const results = JSON.parse(readFileSync(file, 'utf8')) as SpecResult[];
  const failed = results.filter(({ status }) => status === 'failed');
  const passed = results.filter(({ status }) => status === 'passed').length;
  t.diagnostic(`${passed} passed, ${failed.length} failed`);
  assert.deepEqual(
    failed.filter(({ name }) => !(name in EXCLUDED)),
    [],
  );
  assert.deepEqual(
    failed.map(({ name }) => name),
    Object.keys(EXCLUDED),
    'an excluded spec passes',
  );
  assert.ok(passed >= REQUIRED_PASSES, `only ${passed} specs passed`);
});
