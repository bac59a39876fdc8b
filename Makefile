# Needs only Python 3.11 or later, make and a C++20 compiler. Everything else goes into .venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Bytecode is made on first import, and kept. pip would compile every module, and most are never used.
PIP := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE
# Or Ninja would ask make for job slots, which the two suites have taken.
OWN_JOBS := MAKEFLAGS=

CPP := $(shell find cpp tests/cpp examples bench -name '*.[ch]pp' -o -name '*.inl')
ENGINE := $(filter cpp/%,$(CPP)) CMakeLists.txt

.PHONY: demo test test-cpp test-python lint format bench sanitize test-arm test-old-cpu \
	test-packages test-shipping test-device bench-device test-lowest test-newest cross \
	test-windows fuzz clean

demo: .venv/installed
	"$(BIN)/smo" demo

test: .venv/group-build
	$(MAKE) -j2 test-cpp test-python

test-python: .venv/installed .venv/group-test
	"$(BIN)/python" -m pytest -q --numprocesses 2 --dist loadfile

# It takes the time that the Python side, which is the longer, leaves.
test-cpp:
	nice $(MAKE) preset-release

# AddressSanitizer with UndefinedBehaviorSanitizer, then ThreadSanitizer. CXX=clang++ works too.
sanitize: preset-asan preset-tsan

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-arm: preset-aarch64

# Runs the compiled module on an emulated processor without AVX. Needs qemu-user.
test-old-cpu: .venv/installed .venv/group-test
	env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem "$(BIN)/python" -m pytest -q tests/python/test_libsvm_agreement.py \
		-k "layout or (libsvms and True)"

# Installs a wheel, an sdist and the last commit by URL, each afresh, and trains outside the checkout.
test-packages: .venv/group-build
	tests/packages.sh

# ONNX Runtime, skl2onnx, skops, MLflow and other libraries' use of smo; and the example in C++.
test-shipping: .venv/installed .venv/group-test .venv/group-shipping
	"$(BIN)/python" -m pytest -q tests/shipping

# Through PyTorch: on its CPU device, or on one such as DEVICE=cuda.
DEVICE ?= cpu
test-device: .venv/installed .venv/group-test .venv/group-device
	SMO_DEVICE=$(DEVICE) "$(BIN)/python" -m pytest -q tests/device

bench-device: .venv/installed .venv/group-device
	"$(BIN)/python" bench/device.py --device $(DEVICE) $(ARGS)

# The suite with the lowest versions that pyproject.toml allows, and with the newest on $(PYTHON).
test-lowest test-newest: test-%:
	PYTHON="$(PYTHON)" tests/versions.sh $*

# Compiles for both kinds of Mac and for Windows. Needs micromamba, for Python's Windows headers.
cross: .venv/group-cross
	tests/cross.sh compile

# The C++ tests, the example, and the Python tests of what Windows does otherwise: files, locks,
# signals, threads, processes, encodings and the size of a long. Also needs Debian's wine, under
# which polars does not load.
WINDOWS_TESTS := saving concurrency files command table_files upgrades search termination state \
	libsvm_agreement
test-windows: .venv/group-cross
	tests/cross.sh cpp
	tests/cross.sh python -q $(WINDOWS_TESTS:%=tests/python/test_%.py) \
		-k "not instruction_set and not polars"

# LIBSVM's model reader under libFuzzer, ASan and UBSan. Needs Debian's clang and libclang-rt-dev.
FUZZ_SECONDS ?= 60
fuzz:
	mkdir -p build/fuzz/corpus
	clang++ -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-D_GLIBCXX_ASSERTIONS -Icpp/include tests/cpp/fuzz/libsvm.cpp -o build/fuzz/libsvm
	cd build/fuzz/corpus && ../libsvm -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -malloc_limit_mb=64 \
		-artifact_prefix=../ .

preset-%: .venv/group-build
	cmake --preset $* -B build/$*-$(notdir $(CXX)) --log-level=WARNING
	$(OWN_JOBS) cmake --build build/$*-$(notdir $(CXX))
	ctest --test-dir build/$*-$(notdir $(CXX)) --output-on-failure --parallel 2

lint: .venv/installed .venv/group-lint
	ruff check .
	ruff format --check .
	mypy
	mypy --platform win32
	clang-format --dry-run --Werror $(CPP)
	printf '%s\n' $(filter %.cpp,$(CPP)) | xargs -P 2 -I {} clang-tidy --quiet {} -- -std=c++20 \
		-Icpp/include $$("$(BIN)/python" -m pybind11 --includes | sed 's/-I/-isystem /g')

format: .venv/group-lint
	ruff format .
	clang-format -i $(CPP)

# ARGS="--data FOLDER" runs the public data sets: see docs/benchmarks.md.
bench: .venv/installed .venv/group-bench
	"$(BIN)/python" bench/run.py $(ARGS)

clean:
	rm -rf .venv build dist

.venv/created:
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1"
	touch $@

.PRECIOUS: .venv/group-%
.venv/group-%: pyproject.toml .venv/created
	$(PIP) --group $*
	touch $@

# Two runs of pip must not overlap.
.venv/group-test: | .venv/installed

.venv/installed: .venv/group-build $(ENGINE)
	$(OWN_JOBS) $(PIP) --no-build-isolation --config-settings=build-dir=build/python --editable ".[plot,dask]"
	touch $@
