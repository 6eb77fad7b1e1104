"""Throwaway certificates, made by the openssl program."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path


@dataclass(frozen=True)
class Authority:
    """A certificate authority, and a server and a client that it vouches for."""

    ca: Path
    server: Identity  # For localhost and 127.0.0.1.
    client: Identity

    @property
    def server_flags(self):
        return [f"--tls_cert={self.server.cert}", f"--tls_key={self.server.key}"]


def openssl(*args):
    subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True)


def _make_identity(folder, name, *options):
    identity = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    files = ["-out", identity.cert, "-keyout", identity.key]
    openssl("req", "-x509", *new_key, *files, "-subj", f"/CN={folder.name} {name}", *options)
    return identity


def make_authority(folder):
    ca = _make_identity(folder, "ca")
    signed = ["-CA", ca.cert, "-CAkey", ca.key, "-addext", "basicConstraints=CA:FALSE"]
    names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    server = _make_identity(folder, "server", *signed, *names)
    return Authority(ca.cert, server, _make_identity(folder, "client", *signed))
