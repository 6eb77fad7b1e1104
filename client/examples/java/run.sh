#!/bin/bash
# Generates the stubs and runs Example.java, with the Debian packages in scripts/packages/java.txt.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

jars=(/usr/share/java/{grpc-{api,context,core,netty,protobuf,protobuf-lite,stub},netty-*,guava,perfmark-api,protobuf,geronimo-annotation-1.3-spec}.jar)
CLASSPATH=$work$(printf ':%s' "${jars[@]}")
export CLASSPATH

cd "$here/../../../proto"
protoc --plugin=protoc-gen-grpc="$(command -v grpc_java_plugin)" --java_out="$work" \
  --grpc_out="$work" tensord/v1/*.proto
javac -d "$work" "$here/Example.java"
java Example
