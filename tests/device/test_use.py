"""Tensors as input, searches, models that leave the device, and what is refused."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import smo
from problems import assert_optimal, blobs, task
from smo.kernels import RBF, Linear


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.uint8])
def test_tensors_of_any_type_count_as_their_values(device, dtype, on_device):
    X, y = blobs(400, 6)
    tensor = (20 * torch.tensor(X).float().abs()).to(device, dtype).T.contiguous().T
    tensor.requires_grad_(dtype.is_floating_point)
    labels, weights = torch.tensor(y, device=device), torch.ones(400, device=device)
    before = tensor.detach().clone()
    model = smo.SVC(device=device if on_device else "cpu").fit(tensor, labels, weights)
    values = before.cpu().double().numpy()
    assert_optimal(model, values, y)
    assert model.score(tensor, labels, weights) == np.mean(model.predict(values) == y)
    assert torch.equal(tensor, before)


def test_tables_take_tensors_as_their_values(device):
    X, y = blobs(100, 3, distance=8)
    tensors = [torch.tensor(array, device=device) for array in (X.astype(np.float32), y)]
    model = smo.train(*tensors, tune=False, verbose=False)
    assert model.classes_.tolist() == [0, 1]
    assert model.score(*tensors) == 1
    with pytest.raises(ValueError, match="cannot use a PyTorch device"):
        smo.train(X, y, device=device)


def test_arrays_in_any_form_are_taken_and_left_alone(device):
    X, y = blobs(300, 4)
    frozen = X.copy()
    frozen.flags.writeable = False
    wanted = smo.SVC().fit(X, y).decision_function(X)
    for form in [X, frozen, np.asfortranarray(X), X[::-1].copy()[::-1], X.tolist()]:
        model = smo.SVC(device=device).fit(form, y)
        vectors = model.support_vectors_.copy()
        np.testing.assert_allclose(model.decision_function(form), wanted, atol=0.01)
        np.testing.assert_array_equal(form, frozen)
        np.testing.assert_array_equal(model.support_vectors_, vectors)


def test_a_frames_names_are_kept_and_checked(device):
    X, y = blobs(100, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = smo.SVC(kernel=RBF(0.5), device=device).fit(frame, y)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["b", "a"]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_scikit_learns_checks(device, name):
    def failures(place):
        results = check_estimator(getattr(smo, name)(device=place), on_fail=None)
        return {each["check_name"] for each in results if each["status"] == "failed"}

    # It allows only plain types as the values of parameters that it is given.
    assert failures(device) <= failures("cpu") | {"check_parameters_default_constructible"}


def test_searches_choose_as_the_engine_does(device):
    X, y = task("SVR", count=240, features=3)
    tensors = [torch.tensor(array, dtype=torch.float32, device=device) for array in (X, y)]
    groups = torch.arange(240, device=device) % 6
    search = smo.SVRCV(kernels=["rbf"], cv=GroupKFold(3), device=device)
    search.fit(*tensors, groups=groups)
    engine = clone(search).set_params(device="cpu").fit(*tensors, groups=groups)
    assert search.best_score_ == pytest.approx(engine.best_score_, abs=1e-3)
    assert search.best_estimator_.device == device
    assert search.score(*tensors) == pytest.approx(engine.score(*tensors), abs=1e-2)


def test_scikit_learns_tools_keep_the_device(device):
    X, y = blobs(300, 4)

    def device_type_is_kept(model, X, y):
        return float(model.device == device)

    assert all(cross_val_score(smo.SVC(device=device), X, y, scoring=device_type_is_kept))
    assert pickle.loads(pickle.dumps(smo.SVC(device=device))).device == device
    search = smo.SVCCV({"C": [1]}, device=device).fit(X, y)
    for twin in (copy.copy(search), copy.deepcopy(search)):
        assert twin.device == twin.best_estimator_.device == device


def test_models_load_and_predict_without_pytorch(device, tmp_path):
    X, y = blobs(300, 4, classes=3)
    models = [smo.SVC(device=device), smo.SVCCV({"C": [1, 2]}, device=device)]
    for k, model in enumerate(models):
        np.save(tmp_path / f"{k}.npy", model.fit(torch.tensor(X), torch.tensor(y)).predict(X))
        model.save(tmp_path / f"{k}.smo")
        (tmp_path / f"{k}.pickle").write_bytes(pickle.dumps(model))
        assert model.device == device
    np.save(tmp_path / "X.npy", X)
    program = """if True:
        import pickle, sys, numpy as np, smo
        for k in range(2):
            for model in smo.load(f"{k}.smo"), pickle.load(open(f"{k}.pickle", "rb")):
                assert (model.predict(np.load("X.npy")) == np.load(f"{k}.npy")).all()
        assert "torch" not in sys.modules
        sys.modules["torch"] = None
        model.set_params(device="cuda").predict(np.load("X.npy"))
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert b"ImportError: device='cuda' needs PyTorch" in done.stderr


def test_any_model_can_move_to_a_device(device, tmp_path):
    X, y = blobs(200, 4, classes=3)
    smo.SVC().fit(sp.csr_array(X), y).save(tmp_path / "model", format="libsvm")
    model = smo.load(tmp_path / "model")
    wanted = model.decision_function(X[:, :3])
    np.testing.assert_allclose(model.set_params(device=device).decision_function(X[:, :3]), wanted)


@pytest.mark.parametrize("name", ["cuda:99", "meta", "gpu", "", "xla"])
def test_a_missing_device_is_named(name):
    for model in (smo.SVC(device=name), smo.SVCCV(device=name)):
        with pytest.raises(ValueError, match=f"PyTorch cannot use device='{name}'"):
            model.fit(*blobs())


@pytest.mark.parametrize("kernel", ["chi2", "precomputed", RBF() + Linear(), np.dot])
def test_other_kernels_are_refused(device, kernel):
    X, y = blobs()
    for model in (smo.SVC(kernel=kernel), smo.SVCCV({"kernel": ["rbf", kernel]})):
        with pytest.raises(ValueError, match="has only the kernels"):
            model.set_params(device=device).fit(abs(X), y)


def test_what_a_device_cannot_do_is_refused(device):
    X, y = blobs()
    fitted = smo.SVC(device=device).fit(X, y)
    for sparse in (sp.csr_array(X), torch.tensor(X).to_sparse()):
        for call in (lambda X: fitted.fit(X, y), fitted.predict):
            with pytest.raises(TypeError, match="needs dense X"):
                call(sparse)
    with pytest.raises(ValueError, match="use the default solver"):
        smo.SVC(solver="platt", device=device).fit(X, y)
    with pytest.raises(ValueError, match="'device' parameter must be"):
        smo.SVC(device=0).fit(X, y)
    with pytest.raises(ValueError, match="not of its candidates"):
        smo.SVCCV({"device": [device]}).fit(X, y)
    with pytest.raises(ValueError, match="Expected 2D array"):
        fitted.predict(torch.zeros(2))
    with pytest.raises(ValueError, match="X has 3 features"):
        fitted.predict(torch.zeros(2, 3))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid", "laplacian"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_bad_values_are_found_and_placed(device, kernel, value, word):
    X, y = blobs(300, 3)
    model = smo.SVC(kernel=kernel, device=device).fit(X, y)
    X[217, 1] = value
    for call in (
        lambda: model.predict(X),
        lambda: model.fit(X, y),
        lambda: clone(model).set_params(gamma=1).fit(X, y, np.arange(300) != 217),
        lambda: smo.SVCCV({"kernel": [kernel]}, device=device).fit(X, y),
    ):
        with pytest.raises(ValueError, match=rf"X contains {word} \(row 217, column 1\)"):
            call()
