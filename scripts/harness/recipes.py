"""Builds and starts the Go and Java programs of docs/examples."""

import functools
import os
import subprocess

from . import programs, servers, tools

GO = tools.ROOT / "docs/examples/go"
JAVA = tools.ROOT / "docs/examples/java"
CLIENTS = ["go-redis", "jedis", "lettuce"]
# Optimising go-redis and the standard library would nearly double the time of a first build.
GO_FLAGS = ["-gcflags=all=-N -l -dwarf=false"]


@functools.cache
def go_program() -> str:
    program = tools.TOOLS / "go/limited"
    subprocess.run(["go", "build", *GO_FLAGS, "-o", program, "."], check=True, cwd=GO)
    return str(program)


@functools.cache
def java_libraries() -> str:
    """The class path of the libraries in pom.xml, which are downloaded if they are missing."""
    listing = tools.TOOLS / "java/libraries"
    pom = JAVA / "pom.xml"
    maven = ["mvn", "--quiet", "--batch-mode", "--file", str(pom), "dependency:build-classpath"]
    with tools.exclusively("java"):
        if not listing.exists() or listing.stat().st_mtime < pom.stat().st_mtime:
            listing.unlink(missing_ok=True)
            programs.output(*maven, f"-Dmdep.outputFile={listing}")
        return listing.read_text()


def javac(classes: str, *flags: str) -> list[str]:
    """The command that compiles the program into a folder."""
    sources = map(str, JAVA.glob("src/**/*.java"))
    return ["javac", "-J-XX:TieredStopAtLevel=1", *flags, "-cp", java_libraries(), "-d", classes, *sources]


@functools.cache
def java_class_path() -> str:
    classes = str(tools.TOOLS / "java/classes")
    programs.output(*javac(classes))
    return os.pathsep.join([classes, java_libraries()])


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
