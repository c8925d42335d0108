"""The console says what a released gateway cannot do."""

import tempfile
from pathlib import Path

from harness import browser, control

from .formats import fill


def check_the_console_warns_of_a_released_gateway(release: str) -> None:
    with tempfile.TemporaryDirectory() as folder, control.start(Path(folder), build="dev") as service:
        fill(service)
        with control.follower(service, build=release) as old, control.follower(service, build="dev") as new:
            browser.run("released_gateway.mjs", browser.url_of(service), service=service, gateway=new, released=old)
