"""Checks of what users pass: parameters, rows, targets and weights."""
