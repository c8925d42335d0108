"""HTTP cases that every front end must answer alike. Each module has a rules file, and functions named case_*.

The node's clock stands still, so counts and waits are exact.
"""
