"""The cases of scripts/http_cases, through the proxy, the tower layer and all five middlewares."""

import tempfile
from pathlib import Path
from types import ModuleType

from harness import applications, servers, web
from http_cases import costs, holding, identities, matching, proxies, responses
from http_cases.caller import Caller

TOPICS = [matching, identities, proxies, costs, holding, responses]


def check_every_front_end_answers_alike() -> None:
    own_answers, store_keys = {}, {}

    def run(name: str) -> None:
        with tempfile.TemporaryDirectory() as folder, servers.node("--manual-clock", build="dev") as node:
            rules = Path(folder) / "rules.toml"
            write_rules(rules, TOPICS[0])
            with applications.start(name, rules, node.url()) as application:
                caller = Caller(application.port)
                failures = []
                for topic in TOPICS:
                    put_in_force(application, rules, topic)
                    failures += run_cases(caller, topic)
                if failures:
                    raise ExceptionGroup("some cases failed", failures)
                own_answers[name] = caller.own_answers
                store_keys[name] = set(node.call("SCAN", 0, "COUNT", 10_000)[1])

    applications.for_each(applications.FRONT_ENDS, run)
    for name in applications.FRONT_ENDS:
        for answer, expected in zip(own_answers[name], own_answers["proxy"], strict=True):
            assert answer == expected, (name, answer, expected)
        # Front ends share a count only if they spell its key alike.
        assert store_keys[name] == store_keys["proxy"], (name, store_keys[name] ^ store_keys["proxy"])


def write_rules(rules: Path, topic: ModuleType) -> None:
    """A path with the topic's name is forbidden, which shows when its rules are in force."""
    draft = rules.with_suffix(".new")
    draft.write_text(f'{topic.RULES}\n[[deny]]\npaths = ["/{topic.__name__}"]\n')
    draft.replace(rules)


def put_in_force(application: servers.Server, rules: Path, topic: ModuleType) -> None:
    write_rules(rules, topic)
    marker = f"/{topic.__name__}"
    servers.wait_for(f"the rules of {marker}", lambda: web.request(application.port, marker, {}).status == 403)


def run_cases(caller: Caller, topic: ModuleType) -> list[Exception]:
    failures = []
    for name, case in vars(topic).items():
        if name.startswith("case_"):
            try:
                case(caller)
            except Exception as failure:
                failure.add_note(f"in {topic.__name__}.{name}")
                failures.append(failure)
    return failures
