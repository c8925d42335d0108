"""The fleet's secrets, each in a file that its servers reload."""

import uuid
from pathlib import Path

# Every secret starts with this, so that one search of the logs covers them all.
MARK = "s3cret"


def new_secret() -> str:
    return f"{MARK}-{uuid.uuid4().hex}"


def write(file: Path, *secrets: str) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text("".join(f"{secret}\n" for secret in secrets))
    draft.rename(file)


class SecretFiles:
    def __init__(self, folder: Path):
        self.node_passwords = folder / "node-passwords"
        self.client_password = folder / "client-password"
        self.cluster_secrets = folder / "cluster-secrets"
        self.service_tokens = folder / "service-tokens"
        self.gateway_token = folder / "gateway-token"
        password, token = new_secret(), new_secret()
        write(self.node_passwords, password)
        write(self.client_password, password)
        write(self.cluster_secrets, new_secret())
        write(self.service_tokens, token)
        write(self.gateway_token, token)
