"""Builds and starts the Go and Java programs of docs/examples."""

import functools
import os
import subprocess

from . import servers, tools

GO = tools.ROOT / "docs/examples/go"
JAVA = tools.ROOT / "docs/examples/java"
CLIENTS = ["go-redis", "jedis", "lettuce"]
# Optimising go-redis and the standard library would double the time of a first build.
GO_FLAGS = ["-gcflags=all=-N -l -dwarf=false"]


@functools.cache
def go_program() -> str:
    program = tools.TOOLS / "go/limited"
    subprocess.run(["go", "build", *GO_FLAGS, "-o", program, "."], check=True, cwd=GO)
    return str(program)


def lint_go() -> None:
    difference = subprocess.run(["gofmt", "-d", GO], stdout=subprocess.PIPE, text=True)
    assert difference.returncode == 0 and not difference.stdout, difference.stdout
    subprocess.run(["go", "vet", *GO_FLAGS, "."], check=True, cwd=GO)


@functools.cache
def java_class_path() -> str:
    """Compiles the program. Every one of javac's warnings is an error."""
    folder = tools.TOOLS / "java"
    listing = folder / "libraries"
    pom = JAVA / "pom.xml"
    if not listing.exists() or listing.stat().st_mtime < pom.stat().st_mtime:
        listing.unlink(missing_ok=True)
        maven = ["mvn", "--quiet", "--batch-mode", "-Djansi.passthrough=true", "--file", str(pom)]
        subprocess.run([*maven, "dependency:build-classpath", f"-Dmdep.outputFile={listing}"], check=True)
    libraries = listing.read_text()
    javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-Xlint:all", "-Werror", "-cp", libraries]
    subprocess.run([*javac, "-d", folder / "classes", *JAVA.glob("src/**/*.java")], check=True)
    return os.pathsep.join([str(folder / "classes"), libraries])


def start(client: str, store_port: int, timeout_ms: int, folder: str, cluster: bool = False) -> servers.Server:
    """A program whose /api allows 100 a minute and fails open, and whose /login allows 5 an hour and fails closed."""
    port = servers.free_port()
    if client == "go-redis":
        flags = [f"-listen=127.0.0.1:{port}", f"-store=127.0.0.1:{store_port}", f"-timeout={timeout_ms}ms"]
        return servers.Server([go_program(), *flags, f"-cluster={cluster}"], port)
    properties = {
        "client": f"{client}-cluster" if cluster else client,
        "listen": port,
        "host": "127.0.0.1",
        "port": store_port,
        "timeout": timeout_ms,
        "java.io.tmpdir": folder,
    }
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", java_class_path()]
    return servers.Server([*java, *(f"-D{name}={value}" for name, value in properties.items()), "example.Main"], port)
