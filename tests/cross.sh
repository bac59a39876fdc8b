#!/usr/bin/env bash
# Builds for macOS and Windows on Linux, with the Clang in Zig. The Makefile calls this.
#
#   compile       the engine, its tests and the bindings, for both kinds of Mac and for Windows
#   cpp           runs the C++ tests and the example under Wine
#   python ARGS   runs pytest ARGS under Wine, on a Python for Windows
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/build/cross
windows=x86_64-windows-gnu
python_home=$out/python
mkdir -p "$out"
# After a crash, Wine's debugger would wait for ever for someone to close its window.
export WINEPREFIX=$out/wine WINEDEBUG=-all WINEDLLOVERRIDES=winedbg.exe=d

# cxx TARGET ARGS. On macOS a thread has only 512 KB of stack.
cxx() {
    python -m ziglang c++ -target "$@" -std=c++20 -g0 -fno-sanitize=undefined -Icpp/include \
        -Wall -Wextra -Wpedantic -Wframe-larger-than=65536 -Werror -Wno-nullability-completeness \
        -isystem "$(python -c 'import pybind11; print(pybind11.get_include())')"
}

# unit NAME FILES: one translation unit, because each would compile the whole engine.
unit() {
    printf "#include \"$PWD/%s\"\n" "${@:2}" > "$out/$1.cpp"
    echo "$out/$1.cpp"
}

fetch_python() {
    [ -e "$python_home/python.exe" ] || micromamba create --quiet --yes --prefix "$python_home" \
        --platform win-64 --channel conda-forge python=3.12
}

start_wine() { [ -d "$WINEPREFIX" ] || wine winecfg -v win10; }

compile() {
    fetch_python
    source=$(unit all cpp/bindings/*.cpp tests/cpp/*.cpp)
    # As far as the bindings see, Python's headers for Linux are those for macOS.
    host_headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
    for target in aarch64-macos.13.3 x86_64-macos.13.3 $windows; do
        headers=$([ "$target" = $windows ] && echo "$python_home/include" || echo "$host_headers")
        cxx "$target" -O0 -isystem "$headers" -c "$source" -o "$out/$target.o"
        echo "compiles: $target"
    done
}

run_cpp() {
    start_wine
    cxx $windows -O2 "$(unit tests tests/cpp/*.cpp)" -o "$out/tests.exe"
    for name in baseline avx2 avxvnni avx512 avx512vnni; do
        SMO_ISA=$name wine "$out/tests.exe" || [ $? = 77 ]  # The processor lacks it.
    done
    cxx $windows -O0 -include windows.h examples/cpp/circle.cpp -o "$out/circle.exe"
    wine "$out/circle.exe" | grep "inside: 1 0, gap"
}

run_python() {
    fetch_python
    start_wine
    packages=$python_home/Lib/site-packages
    if [ ! "$packages/smo_svm.dist-info/METADATA" -nt pyproject.toml ]; then
        python - > "$out/requirements.txt" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = project["optional-dependencies"]
print(*project["dependencies"], *extras["plot"], *extras["dask"], sep="\n")
END
        # Markers are judged for Linux, so colorama and tzdata have to be named.
        python -m pip install --quiet --upgrade --no-warn-conflicts --no-compile --target "$packages" \
            --platform win_amd64 --python-version 3.12 --only-binary :all: \
            --requirement "$out/requirements.txt" --group test colorama tzdata
        mkdir -p "$packages/smo_svm.dist-info"
        sed -n 's/^name = "\(.*\)"/Name: \1/p; s/^version = "\(.*\)"/Version: \1/p' pyproject.toml \
            > "$packages/smo_svm.dist-info/METADATA"
    fi
    cxx $windows -O2 -shared -isystem "$python_home/include" "$(unit core cpp/bindings/*.cpp)" \
        "$python_home/libs/python312.lib" -o "$out/_core.pyd"
    rm -rf "$packages/smo"
    cp -r python/smo "$packages/smo"
    cp "$out/_core.pyd" "$packages/smo"
    # Wine 8 lacks functions that _wmi needs, and that NumPy needs of its C library. And under it
    # Python can use pipes as its standard streams, but not files.
    rm -f "$python_home/DLLs/_wmi.pyd"
    export WINEDLLOVERRIDES="$WINEDLLOVERRIDES;ucrtbase=n,b" WINEPATH=$python_home/Library/bin
    unset PYTHONDONTWRITEBYTECODE  # Or every test's subprocess compiles scikit-learn anew.
    : | wine "$python_home/python.exe" -m pytest "$@" 2>&1 | cat
}

case $1 in
    compile) compile ;;
    cpp) run_cpp ;;
    python) run_python "${@:2}" ;;
    *) echo "usage: $0 compile | cpp | python [ARGS]" >&2 && exit 2 ;;
esac
