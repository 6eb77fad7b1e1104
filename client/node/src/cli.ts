#!/usr/bin/env node

import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { ConnectionOptions } from './options';

const USAGE = `Usage: tensord export MODEL.json NAME.binpb [flags]

Turns a TensorFlow.js graph or layers model into a model file for the server's --models folder.
It runs the model once, so it needs a running server and the package @tensorflow/tfjs.

  --shape INPUT=1,224,224,3  An input's shape, where the model leaves it open. May be repeated.
                             An open first size stays free if it can, unless given.
  --address HOST:PORT        The server. Default: TENSORD_ADDRESS, else localhost:50051.
  --token_file FILE          The server's bearer token.
  --tls                      Connect with TLS. The next four flags imply it.
  --tls_ca FILE              The authority that signed the server's certificate.
  --tls_cert FILE            This client's certificate,
  --tls_key FILE             and its key.
  --tls_server_name NAME     The name in the server's certificate, if the address has another.`;

const FLAGS = {
  shape: { type: 'string', multiple: true },
  address: { type: 'string' },
  token_file: { type: 'string' },
  tls: { type: 'boolean' },
  tls_ca: { type: 'string' },
  tls_cert: { type: 'string' },
  tls_key: { type: 'string' },
  tls_server_name: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

function parseShape(flag: string): [string, number[]] {
  const match = /^(.+)=\[?\s*((?:\d+\s*[,x]\s*)*\d+)?\s*\]?$/.exec(flag);
  if (!match) throw new Error(`--shape must look like INPUT=1,224,224,3, got "${flag}"`);
  return [match[1], match[2]?.split(/[,x]/).map(Number) ?? []];
}

async function main(): Promise<void> {
  const { values: flags, positionals } = parseArgs({ options: FLAGS, allowPositionals: true });
  if (flags.help) return console.log(USAGE);
  const [command, source, target] = positionals;
  if (command !== 'export' || positionals.length !== 3) {
    throw new Error(
      `expected "export" and two files. This is the client; the server is another program.\n\n${USAGE}`,
    );
  }
  if (!target.endsWith('.binpb'))
    throw new Error(`the model file must end in .binpb, got "${target}"`);
  const inputShapes = Object.fromEntries(flags.shape?.map(parseShape) ?? []);

  const read = (file?: string) => (file === undefined ? undefined : readFileSync(file, 'utf8'));
  const tls = {
    serverName: flags.tls_server_name,
    ca: read(flags.tls_ca),
    cert: read(flags.tls_cert),
    key: read(flags.tls_key),
  };
  const connection: ConnectionOptions = {
    address: flags.address,
    token: read(flags.token_file),
    tls: Object.values(tls).some((value) => value !== undefined) ? tls : flags.tls,
  };

  const tf = await import('@tensorflow/tfjs').catch((cause: Error) => {
    throw new Error(`export needs "npm install @tensorflow/tfjs": ${cause.message}`);
  });
  const { configure, exportModel } = await import('./tfjs/index.js');
  const { loadModel } = await import('./tfjs/files.js');
  configure(connection);
  await tf.setBackend('tensord');
  const file = await exportModel(await loadModel(source), { inputShapes });

  // A server that watches the folder never sees half a file.
  const partial = `${target}.${process.pid}.partial`;
  writeFileSync(partial, file);
  renameSync(partial, target);
  console.log(`wrote ${target} (${file.length} bytes)`);
}

main().catch((error: Error) => {
  console.error(`tensord: ${error.message}`);
  process.exitCode = 1;
});
