"""Estimators that add and forget samples. An update happens in ``update.py``."""
