"""The checks of scripts/compat. Each takes the commit of a release."""


def both_ways(release: str) -> list[tuple[str, str]]:
    """A release with the checkout, and the checkout with the release."""
    return [(release, "dev"), ("dev", release)]
