"""The Rust client, beside the redis crate; and what a synced limit overshoots by."""

from statistics import median

from harness import servers

from . import contenders


def run(rounds: int) -> None:
    with contenders.node() as node, servers.redis(core=contenders.SERVER_CORE) as redis:
        pairs = [
            (contenders.generate("tollgate", node.url())[0], contenders.generate("redis", redis.url())[0])
            for _ in range(rounds)
        ]
        ours, theirs = (f"{median(rates):,.0f}" for rates in zip(*pairs, strict=True))
        contenders.print_table(
            "Decisions a second, from 256 tasks on one client",
            ["tollgate-client", "redis crate and Lua", "ratio"],
            [[ours, theirs, f"{median(a / b for a, b in pairs):.1f}"]],
        )

        def overshoot(interval_ms: int) -> str:
            allowed = max(contenders.generate("synced", node.url(), interval_ms)[0] for _ in range(rounds))
            return f"{allowed - 100_000:,.0f}"

        contenders.print_table(
            "Hits allowed past a synced limit of 100,000, with four clients sending 20,000 a second each",
            ["interval", "worst overshoot"],
            ([f"{interval_ms} ms", overshoot(interval_ms)] for interval_ms in [10, 100]),
        )
