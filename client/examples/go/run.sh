#!/bin/sh
# Generates the stubs and runs main.go, with the Debian packages in scripts/packages/go.txt.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/src"
cd "$here/../../../proto"
protoc --go_out="$work/src" --go-grpc_out="$work/src" tensord/v1/*.proto
GO111MODULE=off GOPATH="$work:/usr/share/gocode" go run "$here/main.go"
