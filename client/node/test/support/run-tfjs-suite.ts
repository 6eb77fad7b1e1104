// Runs the specs that @tensorflow/tfjs-core ships on one backend, and writes their results as JSON.
//
//   node run-tfjs-suite.js BACKEND RESULTS.json [NAME_PATTERN]

import { writeFileSync } from 'node:fs';
import { createRequire, Module } from 'node:module';
import { join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { PACKAGE_DIR, temporaryDir } from './server';

export interface SpecResult {
  name: string;
  status: string;
  messages: string[];
}

interface Bundle {
  tf: object;
  setTestEnvs(envs: object[]): void;
  loadSpecs(): void;
}

interface Jasmine {
  exitOnCompletion: boolean;
  env: { configure(options: object): void };
  clearReporters(): void;
  addReporter(reporter: object): void;
  execute(files: string[], filter?: string): Promise<unknown>;
}

interface Report {
  fullName?: string;
  status: string;
  failedExpectations: { message: string }[];
}

// The specs are ES modules without extensions, which Node cannot load as they are.
const ENTRY = `
  export * as tf from '@tensorflow/tfjs-core';
  import '@tensorflow/tfjs-core/dist/public/chained_ops/register_all_chained_ops';
  import '@tensorflow/tfjs-core/dist/register_all_gradients';
  import '@tensorflow/tfjs-backend-cpu';
  export { setTestEnvs } from '@tensorflow/tfjs-core/dist/jasmine_util';
  export const loadSpecs = () => require('@tensorflow/tfjs-core/dist/tests');`;

/** The specs reach into an older jasmine, only to set a time limit. */
const stubJasmineCore: Plugin = {
  name: 'stub-jasmine-core',
  setup(bundler) {
    bundler.onResolve({ filter: /^jasmine-core\// }, ({ path }) => ({ path, namespace: 'stub' }));
    bundler.onLoad({ filter: /./, namespace: 'stub' }, () => ({
      contents: 'exports.core = () => ({})',
    }));
  },
};

async function main([backendName, resultsFile, pattern]: string[]): Promise<void> {
  const load = createRequire(__filename);
  const outfile = join(temporaryDir(), 'specs.js');
  await build({
    stdin: { contents: ENTRY, resolveDir: PACKAGE_DIR },
    outfile,
    bundle: true,
    platform: 'node',
    mainFields: ['module', 'main'],
    ignoreAnnotations: true,
    plugins: [stubJasmineCore],
    logLevel: 'error',
  });

  const jasmine = new (load('jasmine') as new () => Jasmine)();
  jasmine.exitOnCompletion = false;
  jasmine.env.configure({ random: false, forbidDuplicateNames: false });
  (globalThis as unknown as { jasmine: Record<string, number> }).jasmine.DEFAULT_TIMEOUT_INTERVAL =
    120_000;

  // The backend has to see the bundle's copy of the core.
  const bundle = load(outfile) as Bundle;
  const core = load.resolve('@tensorflow/tfjs-core');
  load.cache[core] = Object.assign(new Module(core), { exports: bundle.tf, loaded: true });
  load('tensord/tfjs');
  bundle.setTestEnvs([{ name: backendName, backendName, flags: {}, isDataSync: true }]);
  bundle.loadSpecs();

  const results: SpecResult[] = [];
  const record = ({ fullName = 'the whole suite', status, failedExpectations }: Report) => {
    const name = fullName.replace(` ${backendName} {}`, '');
    results.push({ name, status, messages: failedExpectations.map(({ message }) => message) });
  };
  const recordIfFailed = (report: Report) => {
    if (report.failedExpectations.length > 0) record({ ...report, status: 'failed' });
  };
  jasmine.clearReporters();
  jasmine.addReporter({ specDone: record, suiteDone: recordIfFailed, jasmineDone: recordIfFailed });
  await jasmine.execute([], pattern);
  writeFileSync(resultsFile, JSON.stringify(results));
}

void main(process.argv.slice(2));
