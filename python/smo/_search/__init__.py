"""``SVCCV`` and ``SVRCV``: the search for a kernel and its parameters."""
