"""The tests run on PyTorch's CPU device, or on the one that SMO_DEVICE names."""

import os

import pytest
import torch


@pytest.fixture
def device():
    return torch.device(os.environ.get("SMO_DEVICE", "cpu"))
