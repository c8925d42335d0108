"""Runs programs to their end."""

import subprocess

from . import tools


def output(*command: object, stdin: str = "") -> str:
    """What a program prints. It must succeed."""
    words = list(map(str, command))
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RuntimeError(f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def python(source: str, *args: object) -> str:
    """Runs Python source with the libraries of tests/interop at hand."""
    return output(tools.python_clients(), "-", *args, stdin=source)


def javascript(source: str, *args: object) -> str:
    """Runs a JavaScript module with the libraries of tests/interop at hand."""
    module = tools.node_clients() / "main.mjs"
    module.write_text(source)
    return output("node", module, *args)


def rust_test(name: str, store: str) -> None:
    """Runs an ignored Rust test, which finds its node at the URL in STORE."""
    cargo = ["cargo", "test", "--manifest-path", tools.ROOT / "Cargo.toml", "--workspace", "--tests"]
    assert "1 passed" in output("env", f"STORE={store}", *cargo, "--", "--ignored", name)


def redis_cli(port: int, *args: object, stdin: str = "") -> str:
    return output(tools.conda("redis-cli"), "--no-auth-warning", "-p", port, *args, stdin=stdin)


def certificate(folder: str) -> tuple[str, str]:
    """Makes a self-signed certificate for loopback, and gives its path and its key's."""
    cert, key = f"{folder}/cert.pem", f"{folder}/key.pem"
    names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-addext", "basicConstraints=CA:FALSE"]
    output(tools.conda("openssl"), *request, *names, "-out", cert, "-keyout", key)
    return cert, key
