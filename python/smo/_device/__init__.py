"""Kernel values on a GPU, through PyTorch. Only `rows` can be imported without it.

Start at `rows`, which puts X on a `device`. `samples` joins rows with a kernel, from which `gram`
answers the engine's solver and `predictor` gives a model's decisions.
"""
