#!/bin/sh
# One kernel and a graph, from grpcurl. The server describes its own protocol, so no files are needed.
set -eu
address=${TENSORD_ADDRESS:-localhost:50051}

grpcurl -plaintext -d @ "$address" tensord.v1.Compute/Execute <<'JSON'
{"kernel": "Minimum", "inputs": {"a": {"floatVal": [1, 5, 3]}, "b": {"floatVal": [2]}}}
JSON

grpcurl -plaintext -d @ "$address" tensord.v1.Compute/ExecuteGraph <<'JSON'
{
  "graph": {
    "nodes": [
      {"name": "positive", "kernel": "Relu", "inputs": {"x": "x"}},
      {"name": "total", "kernel": "Sum", "inputs": {"x": "positive"}, "attrs": {"axis": 0}}
    ],
    "outputs": ["total"]
  },
  "inputs": {"x": {"floatVal": [1, -5, 3]}}
}
JSON
