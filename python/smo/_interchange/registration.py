"""The way to ``pipelines``, which ``from smo import *`` must not import: it needs an extra."""


def register_skl2onnx() -> None:
    """Teach skl2onnx smo's estimators, so that it converts the pipelines that hold them."""
    from smo._interchange.pipelines import register

    register()
