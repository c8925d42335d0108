"""One application, written for each framework. Its settings are in the environment."""
