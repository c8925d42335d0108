"""What the scripts share: installing peers, and running servers."""
