"""Billing starts and overrides reach new gateways, while released ones go on without them."""

import tempfile
from pathlib import Path

from harness import control, servers

from .formats import RULES, fill, limits_of

WITH_TERMS = f"""{RULES}
[clients.special]
tier = "pro"
billing_start = 2026-01-14
overrides.api.limits = ["7/400d log"]
"""


def check_a_released_gateway_gets_the_tiers_of_clients_with_terms(release: str) -> None:
    with tempfile.TemporaryDirectory() as folder, control.start(Path(folder), build="dev") as service:
        fill(service)
        with control.follower(service, build=release) as old, control.follower(service, build="dev") as new:
            control.call(service, "PUT", "/v1/rules", WITH_TERMS)
            servers.wait_for("the rules", lambda: limits_of(old, "special") + limits_of(new, "special") == ["50", "7"])
            assert limits_of(old, "listed", "imported") == limits_of(new, "listed", "imported") == ["50", "50"]


def check_gateways_of_both_builds_start_from_one_copy_with_terms(release: str) -> None:
    with tempfile.TemporaryDirectory() as folder, control.start(Path(folder), build="dev") as service:
        control.call(service, "PUT", "/v1/rules", WITH_TERMS)
        copy = Path(folder) / "copy"
        # Each finds the copy of the one before. The released one's has no terms.
        for build, limit, header in [(release, "50", b"1\n"), ("dev", "7", b"2\n"), (release, "50", b"1\n")]:
            with control.follower(service, "--rules-cache", str(copy), build=build) as gateway:
                assert limits_of(gateway, "special") == [limit]
                assert copy.read_bytes().startswith(b"tollgate-rules-copy " + header)


def check_a_gateway_drops_terms_when_a_released_service_takes_over(release: str) -> None:
    with tempfile.TemporaryDirectory() as new_folder, tempfile.TemporaryDirectory() as old_folder:
        copy = ["--rules-cache", f"{new_folder}/copy"]
        for folder, build, rules, limit in [(new_folder, "dev", WITH_TERMS, "7"), (old_folder, release, RULES, "5")]:
            with control.start(Path(folder), build=build) as service:
                control.call(service, "PUT", "/v1/rules", rules)
                with control.follower(service, *copy, build="dev") as gateway:
                    assert limits_of(gateway, "special", "listed") == [limit, "50"]
