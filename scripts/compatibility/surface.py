"""What a program can rely on: flags, commands, replies, routes, metrics and rules files."""

import json
import re
import tempfile
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from harness import builds, control, programs, resp, servers

REFUSED_COMMANDS = [
    "RL.HIT k",
    "RL.HIT k bucket 5 1m",
    "RL.HIT k token -1 1m",
    "RL.HIT k token 5 0s",
    "RL.HIT k token 5 month",
    "RL.HIT k fixed 5 1m BURST 2",
    "RL.HIT k token 5 1m COST 1 COST 2",
    "RL.HIT k token 5 1m AND token 6 1m",
    "RL.HIT k token 5 1m MAXWAIT 1s",
    "RL.PEEK k token 5 1m BAN 1 1m 1m",
    "RL.BAN k soon",
    "RL.CLOCK SET 0",
    "AUTH secret",
    "HELLO 4",
    "EXEC",
    "NOSUCH",
]


def flags(build: str, command: tuple[str, ...] = ()) -> set[str]:
    """Every command, and every flag with its variable and default."""
    found = {" ".join(command)}
    text = programs.output(builds.tollgate(build), *command, "--help")
    for entry in re.split(r"\n(?= {2,6}-)", text)[1:]:
        flag = re.findall(r"--[a-z-]+", entry)[0]
        settings = re.findall(r"\[(env: \w+|default: \S+(?=]))", " ".join(entry.split()))
        found |= {" ".join([*command, flag, setting]) for setting in ["", *settings]}
    listing = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  ([a-z]+)", listing, re.MULTILINE):
        if name != "help":
            found |= flags(build, (*command, name))
    return found


def assert_kept(released: set[str], current: set[str], example: str) -> None:
    """The example shows that the release's list was really read."""
    assert example in released, sorted(released)
    assert released <= current, f"gone: {sorted(released - current)}"


def check_flags_keep_their_variables_and_defaults(release: str) -> None:
    assert_kept(flags(release), flags("dev"), "gateway --store-timeout default: 50ms")


def check_commands_and_info_fields_stay(release: str) -> None:
    def names(build: str) -> set[str]:
        with servers.node(build=build) as node:
            commands = {command[0] for command in node.call("COMMAND")}
            return commands | set(re.findall(r"^\w+:", node.call("INFO"), re.MULTILINE))

    assert_kept(names(release), names("dev"), "rl.hit")


def check_replies_and_errors_are_the_same(release: str) -> None:
    commands = []
    for line in (builds.release_source(release) / "tests/data/transcript.txt").read_text().splitlines():
        if line.startswith("@"):
            commands.append(f"RL.CLOCK SET {line[1:]}")
        elif line.startswith("RL."):
            command = line.partition(" -> ")[0]
            commands += [command, f"RL.INSPECT {command.split()[1]}"]
    commands += REFUSED_COMMANDS

    def reply(node: servers.Server, command: str) -> resp.Reply:
        try:
            return node.call(*command.split())
        except resp.ReplyError as error:
            return f"-{error}"

    with servers.node("--manual-clock", build=release) as old, servers.node("--manual-clock", build="dev") as new:
        for command in commands:
            expected, got = reply(old, command), reply(new, command)
            assert got == expected or has_only_gained_options(expected, got), (command, got, expected)


def has_only_gained_options(released: resp.Reply, current: resp.Reply) -> bool:
    """Some errors go on with a list that may grow: a command's syntax, or the algorithms."""
    start = re.match(r"-ERR (.*' command: |algo must be )", str(released))
    if not start or not str(current).startswith(start[0]):
        return False

    def listed(error: resp.Reply) -> list[str]:
        return [word for word in re.findall(r"\w+", str(error).removeprefix(start[0])) if word != "or"]

    current_words = iter(listed(current))
    # Each search goes on from the last one, so the words must keep their order.
    return all(word in current_words for word in listed(released))


def check_routes_stay(release: str) -> None:
    def routes(build: str) -> set[str]:
        with tempfile.TemporaryDirectory() as folder, control.start(Path(folder), build=build) as service:
            paths = json.loads(control.call(service, "GET", "/openapi.json"))["paths"]
        return {f"{method} {path}" for path, methods in paths.items() for method in methods}

    assert_kept(routes(release), routes("dev"), "put /v1/rules")


def check_metrics_keep_their_types_and_labels(release: str) -> None:
    rules = builds.release_source(release) / "docs/examples/rules.toml"

    def series(build: str) -> set[str]:
        addresses = [f"127.0.0.1:{servers.free_port()}" for _ in range(2)]
        with ExitStack() as stack:
            node = stack.enter_context(servers.node("--metrics", addresses[0], build=build))
            store = ["--store", node.url(), "--store-timeout", "30s"]
            gateway = stack.enter_context(servers.gateway(rules, *store, "--metrics", addresses[1], build=build))
            assert control.check(gateway, "key-7f3a").status == 200
            pages = [urllib.request.urlopen(f"http://{address}/metrics").read().decode() for address in addresses]
        return set(re.findall(r"^(?:# TYPE .*|tollgate\S+)", "".join(pages), re.MULTILINE))

    assert_kept(series(release), series("dev"), 'tollgate_gateway_decisions_total{rule="api",outcome="allowed"}')


def check_a_released_rules_file_means_what_it_meant(release: str) -> None:
    examples = builds.release_source(release) / "docs/examples"
    rules = examples / "rules.toml"
    commands: list[list[object]] = [
        ["check", rules],
        ["explain", rules, "POST", "/users/7/%72eset"],
        ["explain", rules, "GET", "/export/a", "--header", "X-Api-Key: key-91c0"],
        ["explain", rules, "GET", "/", "--peer", "192.0.2.9"],
        ["explain", rules, "GET", "/", "--peer", "2001:db8::1"],
        ["replay", rules, examples / "access.log"],
        ["replay", rules, examples / "access.log", "--json"],
    ]
    for command in commands:
        expected, got = (programs.output(builds.tollgate(build), "rules", *command) for build in [release, "dev"])
        # Replay names the format on standard error, which comes last here.
        assert got.removesuffix("format: common or combined\n") == expected, (command, got, expected)
