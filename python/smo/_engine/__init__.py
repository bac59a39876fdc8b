"""The bridge to the C++ engine, and the fitted model that comes back from it."""
