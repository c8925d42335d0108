"""What the middlewares and the limits on routes share. Nothing here needs a framework."""
