"""``smo.train``: from a raw table to a tuned model."""
