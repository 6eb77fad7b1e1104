// Turns the repository's .proto files into the descriptor that the package ships.
import { mkdirSync, writeFileSync } from 'node:fs';
import protobuf from 'protobufjs';

const root = new protobuf.Root();
root.resolvePath = (_importer, file) => `../../proto/${file}`;
root.loadSync('tensord/v1/compute.proto');
mkdirSync('dist', { recursive: true });
writeFileSync('dist/protocol.json', JSON.stringify(root));
