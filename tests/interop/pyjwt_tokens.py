"""Prints a JWK set, and tokens that PyJWT has signed. The argument is the shared secret."""

import base64
import hashlib
import hmac
import json
import sys
import time
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

CLAIMS = {
    "iss": "https://login.example.com/",
    "aud": ["api", "web"],
    "exp": time.time() + 3600,
    "org": {"id": "acme"},
    "https://example.com/plan": "pro",
}


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def sign_with_public_key(key: rsa.RSAPrivateKey, kid: str) -> str:
    """PyJWT refuses to make this forgery."""
    secret = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    signed = ".".join(encode(json.dumps(part).encode()) for part in [{"alg": "HS256", "kid": kid}, CLAIMS])
    return f"{signed}.{encode(hmac.digest(secret, signed.encode(), hashlib.sha256))}"


rsa_key = rsa.generate_private_key(65537, 2048)
keys: dict[str, Any] = {
    "RS256": rsa_key,
    "PS512": rsa_key,
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "ES384": ec.generate_private_key(ec.SECP384R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
}
jwks, good = [], {}
for name, key in keys.items():
    jwks.append({**jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True), "kid": name, "alg": name})
    good[name] = jwt.encode(CLAIMS, key, name, {"kid": name})

modulus = rsa_key.public_key().public_numbers().n
jwks.append({**jwks[0], "kid": "sign byte", "n": encode(modulus.to_bytes(257, "big"))})
good["sign byte"] = jwt.encode(CLAIMS, rsa_key, "RS256", {"kid": "sign byte"})

bad = {
    "none": jwt.encode(CLAIMS, "", "none"),
    "public key as secret": sign_with_public_key(rsa_key, "RS256"),
    "another algorithm than the key's": jwt.encode(CLAIMS, rsa_key, "PS256", {"kid": "RS256"}),
    "another key": jwt.encode(CLAIMS, ec.generate_private_key(ec.SECP256R1()), "ES256", {"kid": "ES256"}),
    "another secret": jwt.encode(CLAIMS, sys.argv[1] + "x", "HS256"),
    "expired": jwt.encode({**CLAIMS, "exp": time.time() - 1}, rsa_key, "RS256", {"kid": "RS256"}),
}
print(json.dumps({"jwks": {"keys": jwks}, "good": good, "bad": bad, "HS256": jwt.encode(CLAIMS, sys.argv[1], "HS256")}))
