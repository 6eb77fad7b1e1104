# shellcheck shell=bash
# Sourced by every script: sets `root` and installs what is missing. Each need_* function says
# what it could not get and fails, so that the caller can stop or go on without it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tensord
# Ninja's default, two jobs more than there are cores, only costs memory.
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export PATH=$cache/node/bin:$PATH:/usr/sbin:$cache/tools/bin:$cache/micromamba/bin

# Debian's python3-* packages belong to this interpreter, whichever is first on the PATH.
# shellcheck disable=SC2034
python=/usr/bin/python3

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# answer_help ARGUMENT...: if one asks for help, prints the calling script's top comment and exits.
answer_help() {
  local argument
  for argument; do
    [[ $argument == -h || $argument == --help ]] || continue
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit
  done
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# The oldest versions that build tensord, which are Debian 12's.
declare -A oldest=([g++]=4:12 [libabsl-dev]=20220623 [libgrpc++-dev]=1.51 [libhwy-dev]=1.0.3
  [libprotobuf-dev]=3.21)

point_to_image() {
  say "These scripts work on Debian 12 and 13, and on Ubuntu 24.04 with its universe section."
  say "Anywhere else, use the image:"
  say "  docker build -f docker/Dockerfile -t tensord . && docker run -p 50051:50051 tensord"
}

# apt_offers NAME...: names each package that apt lacks, or has only in a version that is too old.
apt_offers() {
  local name version status=0
  while read -r name version; do
    if [[ $version == "(none)" ]]; then
      say "This system has no package $name"
    elif dpkg --compare-versions "$version" lt "${oldest[$name]:-0~}"; then
      say "This system has $name $version, and tensord needs ${oldest[$name]} or later"
    else
      continue
    fi
    status=1
  done < <(LC_ALL=C apt-cache policy "$@" | awk -v names="$*" '
    /^[^ ]/ { sub(/:$/, ""); name = $0 }
    $1 == "Candidate:" { offered[name] = $2 }
    END {
      count = split(names, wanted)
      for (i = 1; i <= count; ++i) print wanted[i], wanted[i] in offered ? offered[wanted[i]] : "(none)"
    }')
  return "$status"
}

# need_packages NAME...: Debian or Ubuntu packages. Installs none unless all can be had.
need_packages() {
  if ! have apt-get; then
    say "This system has no apt-get. Going on as if it had its own forms of these packages: $*"
    return
  fi
  local name missing=()
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, though the packages may come from another.
  if as_root "${apt[@]}" update --error-on=any >&2 && ! apt_offers "$@"; then
    point_to_image
    return 1
  fi
  as_root "${apt[@]}" install --no-install-recommends "${missing[@]}" >&2 || {
    say "Could not install them. As root, run: apt-get update && apt-get install ${missing[*]}"
    return 1
  }
}

# need_package_lists LIST...: the packages in scripts/packages/LIST.txt.
need_package_lists() {
  local list names=()
  for list; do mapfile -t -O "${#names[@]}" names <"$root/scripts/packages/$list.txt"; done
  need_packages "${names[@]}"
}

# need_program PROGRAM PACKAGE...: for a program that may have been installed in another way.
need_program() {
  have "$1" || { need_packages "${@:2}" && have "$1"; }
}

# No distribution has micromamba, so the conda project's installer library fetches it.
need_micromamba() {
  ! have micromamba || return 0
  need_packages ca-certificates python3-venv || return
  say "Installing micromamba in $cache/micromamba"
  "$python" -m venv "$cache/rattler" &&
    "$cache/rattler/bin/pip" install --quiet --only-binary=:all: 'py-rattler~=0.30.0' >&2 &&
    "$cache/rattler/bin/python" "$root/scripts/lib/get_micromamba.py" "$cache/micromamba" &&
    rm -r "$cache/rattler"
}

# need_conda FOLDER SPEC...: conda-forge packages, such as ruff=0.16, in $cache/FOLDER.
need_conda() {
  local prefix=$cache/$1 spec missing=() verb=create
  for spec in "${@:2}"; do
    local pattern="$spec-[0-9]*"
    [[ $spec != *=* ]] || pattern="${spec/=/-}[.-]*"
    (cd "$prefix/conda-meta" 2>/dev/null && compgen -G "$pattern" >/dev/null) || missing+=("$spec")
  done
  ((${#missing[@]})) || return 0
  need_micromamba || return
  say "Installing ${missing[*]} in $prefix"
  [[ ! -d $prefix/conda-meta ]] || verb=install
  micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "${missing[@]}" >&2
}

# The newest NumPy, PyTorch, ONNX Runtime and gRPC, for $cache/peers/bin/python.
need_peers() {
  need_conda peers python=3.11 numpy pytorch-cpu onnxruntime onnx grpcio protobuf matplotlib-base
}

# need_venv FOLDER REQUIREMENT...: packages from PyPI, for $cache/FOLDER/bin/python.
venv_options=()
need_venv() {
  local prefix=$cache/$1
  [[ $(cat "$prefix/installed" 2>/dev/null) == "${*:2}" ]] && return
  need_packages ca-certificates python3-venv libgomp1 || return
  "$python" -m venv "${venv_options[@]}" "$prefix" &&
    "$prefix/bin/pip" install --quiet --only-binary=:all: "${@:2}" >&2 &&
    echo "${*:2}" >"$prefix/installed"
}

# Those peers, with the current ONNX Runtime and OpenVINO and Triton's client, for
# $cache/bench/bin/python.
need_bench_peers() {
  need_peers || return
  local python=$cache/peers/bin/python venv_options=(--system-site-packages)
  need_venv bench 'onnx>=1.24' 'onnxruntime>=1.32' openvino 'tritonclient[grpc,http]'
}

# ONNX's own tests, ONNX Runtime as the oracle, the tools that write classical models, Triton's
# client, and the oracles for arrays, images and tables. The versions of the first two are those whose operators tensord is known to have right.
need_onnx_tools() {
  need_venv onnx 'onnx~=1.24.0' 'onnxruntime~=1.32.0' onnx-ir sympy skl2onnx onnxmltools xgboost-cpu \
    lightgbm pandas grpcio pytest array-api-strict pillow safetensors \
    'tritonclient[grpc,http]' huggingface_hub 'tokenizers~=1.0'
}

# KServe's client, whose messages clash with Triton's, and perf_analyzer. That is built for a newer
# C library than Debian 12 has, so it gets one of its own, and it opens CUDA's for any shared memory.
need_protocol_tools() {
  need_venv kserve kserve &&
    need_conda glibc sysroot_linux-64=2.39 libstdcxx libzlib openssl cuda-cudart-dev || return
  [[ -d $cache/perf-analyzer ]] ||
    "$cache/kserve/bin/pip" install --quiet --no-deps --only-binary=:all: \
      --platform manylinux_2_38_x86_64 --target "$cache/perf-analyzer" 'perf-analyzer>=2.60' >&2
}

# Exports published models into $ONNX_MODELS, once. They take 4 GB.
need_onnx_models() {
  export ONNX_MODELS=$cache/onnx-models
  mkdir -p "$ONNX_MODELS"
  need_conda exporters python=3.11 pytorch-cpu 'torchvision=*=cpu*' 'transformers=4.*' timm pip &&
    "$cache/exporters/bin/python" -m pip install --quiet --only-binary=:all: 'onnxscript>=0.6' >&2 &&
    "$cache/exporters/bin/python" "$root/tests/onnx_models/export.py" "$ONNX_MODELS" >&2
}

# Debian 12 and Ubuntu 24.04 have Node 18, which is too old for the npm package.
need_node() {
  if have npm && have node && [[ $(node --version) =~ ^v([0-9]+) ]] && ((BASH_REMATCH[1] >= 20)); then
    return
  fi
  need_conda node nodejs=22 && hash -r
}

# need_node_modules FOLDER: exactly what its lock file says.
need_node_modules() {
  need_node || return
  [[ $1/node_modules/.package-lock.json -nt $1/package-lock.json ]] ||
    (cd "$1" && npm ci --no-audit --no-fund >&2)
}

# configure [CMAKE_OPTION...]: the default build, in build/.
configure() {
  cmake -S "$root" -B "$root/build" -G Ninja --log-level=WARNING "$@" >&2 || {
    point_to_image
    return 1
  }
}

# configure_with_current_grpc [CMAKE_OPTION...]: in build-grpc. Debian's gRPC is years old.
configure_with_current_grpc() {
  need_conda grpc libgrpc zlib || die "cannot install gRPC from conda-forge"
  # shellcheck disable=SC2016
  configure -B "$root/build-grpc" -DCMAKE_PREFIX_PATH="$cache/grpc" \
    -DCMAKE_EXE_LINKER_FLAGS="-L$cache/grpc/lib -Wl,--disable-new-dtags" \
    -DCMAKE_BUILD_RPATH="$cache/grpc/lib" -DCMAKE_INSTALL_RPATH='$ORIGIN/../lib/tensord' "$@"
}

# build_in FOLDER [TARGET...]
build_in() {
  cmake --build "$1" --parallel "$jobs" --target "${2:-all}" "${@:3}" >&2
}

# run_parts VERB PART...: calls VERB_PART for every part, and exits if any of them failed.
run_parts() {
  local part start status failed=()
  for part in "${@:2}"; do
    say "$1 $part"
    start=$SECONDS
    # Inside an `if`, an error would no longer stop the part.
    set +e
    (
      set -e
      "$1_$part"
    )
    status=$?
    set -e
    ((status == 0)) || failed+=("$part")
    say "$1 $part: exit status $status after $((SECONDS - start)) s"
  done
  ((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
}

# use_scratch: sets `scratch` to a new folder. On exit, background jobs are stopped, the newest
# first, and the folder is removed.
use_scratch() {
  scratch=$(mktemp -d)
  trap clean_up EXIT
}

clean_up() {
  local job
  for job in $(jobs -p | tac); do
    kill "$job" 2>/dev/null || true
    wait "$job" || true
  done
  rm -rf "$scratch"
}

free_port() {
  "$python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# wait_for SECONDS COMMAND...: repeats the command until it succeeds.
wait_for() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "still failing after $1 s: ${*:2}"
    sleep 0.5
  done
}
