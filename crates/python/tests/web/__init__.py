"""The middlewares and the limits on routes, under real frameworks and servers."""
