"""Plain counters beside a real Redis: the same commands must get the same bytes back."""

import random
import time
from collections.abc import Sequence

from harness import resp, servers

SCRIPTS = 600
COMMANDS_IN_A_SCRIPT = 100
MAX = 2**63 - 1
KEYS = ["a", "b", "c"]
# A list in Redis, and a key with limits in Tollgate.
OTHER_TYPE = "other"
NOT_INTEGERS = ["", "x", "+1", "01", "00", "-0", "-01", "-", " 1", "1 ", "1.0", "1e3", "0x1", MAX + 1, -MAX - 2, 2**64]
EXTREMES = [MAX, MAX - 1, -MAX, -MAX - 1, 2**62, -(2**62), 2**32]
EXPIRY_OPTIONS = {"EXPIRE": "EX", "PEXPIRE": "PX", "EXPIREAT": "EXAT", "PEXPIREAT": "PXAT"}
INCREMENTS = ["INCR", "INCRBY", "DECR", "DECRBY", "INCREX"]
PLAIN_COMMANDS = [*INCREMENTS, *EXPIRY_OPTIONS, "PERSIST", "GET", "MGET", "SET", "SETNX", "SETEX", "PSETEX"]


class Generator:
    """Makes random commands. Most are valid, and many are near an edge or have several faults."""

    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.unix_s = int(time.time())

    def value(self) -> int:
        return self.random.choice(EXTREMES) if self.random.random() < 0.25 else self.random.randint(-6, 6)

    def integer(self) -> object:
        return self.random.choice(NOT_INTEGERS) if self.random.random() < 0.1 else self.value()

    def expiry(self, option: str) -> object:
        roll = self.random.random()
        if roll < 0.15:
            return self.integer()
        if roll < 0.25:
            last_second = MAX // 1000
            return self.random.choice([last_second, last_second + 1, -last_second, -last_second - 1, 9 * 10**15])
        if option == "EX":
            return self.random.choice([1, 2, 60, 10**9])
        if option == "PX":
            return self.random.choice([1, 499, 500, 1000, 1499, 1500, 2000, 60_000])
        unix_s = self.unix_s + self.random.choice([-60, 0, 1, 60, 61, 10**10])
        return unix_s if option == "EXAT" else unix_s * 1000 + self.random.randint(0, 1)

    def options(self, keywords: Sequence[str], most: int) -> list[object]:
        words: list[object] = []
        for _ in range(self.random.randint(0, most)):
            keyword = "Nope" if self.random.random() < 0.02 else self.random.choice(keywords)
            words.append(keyword.lower() if self.random.random() < 0.2 else keyword)
            if keyword in EXPIRY_OPTIONS.values():
                words.append(self.expiry(keyword))
            elif keyword in ["BYINT", "LBOUND", "UBOUND"]:
                words.append(self.integer())
        return words[:-1] if self.random.random() < 0.05 else words

    def command(self) -> list[object]:
        name = self.random.choice([*PLAIN_COMMANDS, *["SET", "INCREX"] * 4, "DEL", "EXISTS", "TYPE", "TTL"])
        key = self.random.choice(KEYS)
        # Redis lets the other writes replace or expire a key of any type.
        any_key = OTHER_TYPE if self.random.random() < 0.1 else key
        match name:
            case "GET" | "INCR" | "DECR":
                return [name, any_key]
            case "INCRBY" | "DECRBY":
                return [name, any_key, self.integer()]
            case "INCREX":
                keywords = [*["BYINT", "LBOUND", "UBOUND", "SATURATE"] * 2, "ENX", "ENX", "PERSIST"]
                return [name, any_key, *self.options([*keywords, *EXPIRY_OPTIONS.values()], 5)]
            case "MGET" | "EXISTS":
                return [name, any_key, *self.random.choices(KEYS, k=self.random.randint(0, 3))]
            case "DEL":
                return [name, *self.random.choices(KEYS, k=self.random.randint(1, 2))]
            case "SET":
                keywords = ["NX", "XX", "GET", "KEEPTTL", *EXPIRY_OPTIONS.values()]
                return [name, key, self.value(), *self.options(keywords, 3)]
            case "SETNX":
                return [name, key, self.value()]
            case "SETEX":
                return [name, key, self.expiry("EX"), self.value()]
            case "PSETEX":
                return [name, key, self.expiry("PX"), self.value()]
            case "PERSIST" | "TYPE" | "TTL":
                return [name, key]
        return [name, key, self.expiry(EXPIRY_OPTIONS[name]), *self.options(["NX", "XX", "GT", "LT"], 2)]

    def script(self) -> list[resp.Command]:
        """After each command, it reads what the command left."""
        script: list[resp.Command] = []
        for _ in range(COMMANDS_IN_A_SCRIPT):
            command = self.command()
            script.append(command)
            if command[1] != OTHER_TYPE:
                script += [["GET", command[1]], ["PTTL", command[1]]]
        return script


def raw_replies(connection: resp.Connection, commands: Sequence[resp.Command], in_transaction: bool) -> list[bytes]:
    """Each reply's bytes. Echoes mark where the replies end, so that no parser can hide a difference."""
    mark = resp.encode(["ECHO", "|"])
    request = mark + b"".join(resp.encode(command) + mark for command in commands)
    if in_transaction:
        request = resp.encode(["MULTI"]) + request + resp.encode(["EXEC"])
    connection.socket.sendall(request + resp.encode(["ECHO", "the end"]))
    received = b""
    while not received.endswith(b"the end\r\n"):
        chunk = connection.socket.recv(1 << 16)
        assert chunk, "the server closed the connection"
        received += chunk
    return received.split(b"$1\r\n|\r\n")[1:-1]


def check_random_commands_get_the_replies_of_redis() -> None:
    """Redis stops its clock for a transaction, and Tollgate's is set to that instant. So even PTTL must be equal."""
    with (
        servers.redis() as redis,
        servers.node("--manual-clock", build="dev") as node,
        resp.Connection(redis.port) as theirs,
        resp.Connection(node.port) as ours,
    ):
        redis.call("RPUSH", OTHER_TYPE, 1)
        node.call("RL.BAN", OTHER_TYPE, "1h")
        read_clock: list[resp.Command] = [["SET", "clock", 0, "PX", 1000], ["PEXPIRETIME", "clock"]]
        for seed in range(SCRIPTS):
            for connection in [theirs, ours]:
                raw_replies(connection, [["HELLO", 2 + seed % 2], ["DEL", *KEYS]], in_transaction=False)
            script = Generator(seed).script()
            _, clock_expiry, *expected = raw_replies(theirs, read_clock + script, in_transaction=True)
            node.pipeline([["RL.CLOCK", "SET", int(clock_expiry[1:]) - 1000], ["RL.BAN", OTHER_TYPE, "1h"]])
            got = raw_replies(ours, script, in_transaction=seed % 3 == 0)
            assert len(got) == len(expected) == len(script)
            for index, reply in enumerate(got):
                latest = script[max(0, index - 8) : index + 1]
                assert reply == expected[index], f"seed {seed}: {latest} gave {reply!r}, not {expected[index]!r}"


def check_arity_and_key_positions_are_those_of_redis() -> None:
    with servers.redis() as redis, servers.node(build="dev") as node:
        for name in PLAIN_COMMANDS:
            commands = [[name, *["9000000000000"] * count] for count in range(16)]
            assert list(map(str, node.pipeline(commands))) == list(map(str, redis.pipeline(commands))), name
            [ours], [theirs] = node.call("COMMAND", "INFO", name), redis.call("COMMAND", "INFO", name)
            assert ours[:2] == theirs[:2] and ours[3:6] == theirs[3:6] and set(ours[2]) <= set(theirs[2]), name
