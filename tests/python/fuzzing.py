"""Mutates sound files and feeds them to the readers, which may only succeed or raise ValueError.

For a long run under a memory cap: python tests/python/fuzzing.py NAME SECONDS
"""

import io
import json
import random
import sys
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import smo
from saved_models import ALL, CLASSES, SAVED, VALUES, X, load, shared_letters
from smo._command import data
from smo._tables.sources import Options

TOKENS = [
    b"",
    b"\n",
    b" ",
    b":",
    b"-1",
    b"0",
    b"nan",
    b"1e999",
    b"99999999999",
    b"2147483647",
    b",",
    b";",
    b'"',
    b"\xff",
    b"\0",
    b"#",
    b"9" * 30,
]
JSON_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    2**31,
    2**70,
    0.5,
    "",
    "x",
    "<f4",
    "SVR",
    "RBF",
    [],
    [0],
    {},
    {"float": "nan"},
    {"callable": "kernel"},
]


def mutated(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randint(0, len(content)), rng.randint(0, len(content))
        pieces = [rng.choice(TOKENS), rng.randbytes(1), content[other : other + rng.randint(1, 60)]]
        content[at : at + rng.choice([0, 1, 1, 8])] = rng.choice(pieces)
    return bytes(content)


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *places(node[key])]]


def mutated_archive(rng, content):
    """Mostly with right checksums, so that the damage gets past the ZIP reader."""
    if rng.random() < 0.15:
        return mutated(rng, content)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: bytearray(archive.read(name)) for name in archive.namelist()}
    if rng.random() < 0.6:
        tree = json.loads(members["model.json"])
        (node, key), (donor, other) = rng.choices(places(tree), k=2)
        node[key] = json.loads(json.dumps(rng.choice([rng.choice(JSON_VALUES), donor[other]])))
        members["model.json"] = json.dumps(tree)
    elif member := members[rng.choice(list(members))]:
        at = rng.randrange(len(member))
        member[at : at + 2] = rng.choice([rng.randbytes(2), b"\xff\x7f", b"\xff\xff"])[
            : len(member) - at
        ]
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return result.getvalue()


def fuzz(folder, seeds, mutate, read, rounds=10**9, seconds=1e9):
    """`seeds` are pairs of a file's content and what `read` needs beside its path."""
    rng, outcomes, path, end = random.Random(0), Counter(), folder / "input", time.time() + seconds
    while sum(outcomes.values()) < rounds and time.time() < end:
        content, context = rng.choice(seeds)
        path.write_bytes(mutate(rng, content))
        try:
            with warnings.catch_warnings(action="ignore"):
                read(path, context)
            outcomes["read"] += 1
        except ValueError:
            outcomes["refused"] += 1
    return outcomes


def load_and_predict(path, queries):
    smo.load(path, kernel=shared_letters).predict(queries)


def native(folder, **limits):
    seeds = []
    for path in sorted(SAVED.glob("*/*.smo")):
        load(path).save(folder / "present")
        if path.stem != "sparse-callable":  # Whose kernel is another.
            seeds += [(p.read_bytes(), ALL[path.stem][1]) for p in (path, folder / "present")]
    return fuzz(folder, seeds, mutated_archive, load_and_predict, **limits)


def libsvm_model(folder, **limits):
    seeds = []
    for model, rows, y in [
        (smo.SVC(probability=True), X, CLASSES),
        (smo.NuSVR(kernel="poly"), X, VALUES),
        (smo.SVC(kernel="precomputed"), X @ X.T, CLASSES),
        (smo.SVR(kernel="linear"), X, VALUES),
    ]:
        model.fit(rows, y).save(folder / "seed", format="libsvm")
        seeds.append(((folder / "seed").read_bytes(), rows))
    return fuzz(folder, seeds, mutated, load_and_predict, **limits)


def libsvm_data(folder, **limits):
    seeds = [(b"+1 1:0.5 3:-2e3 # note\n\n-1 2:1\r\n2 0:1 10:4", None)]
    return fuzz(folder, seeds, mutated, lambda path, _: data.read(path, Options()), **limits)


def read_and_train(path, _):
    table = smo.read_table(path)
    smo.train(table, target=table.columns[-1], tune=False, quiet=True).predict(path)


def table(folder, **limits):
    seeds = [
        b'title\na;b;c\n1,5;"x;y";NA\n2;z;3\n\n4;?;5\n',
        b"1,2.5,a\n3,4,b\n5,,c\n",
        b'sep=|\nd|t|p|y\n21/03/2021 9:30 PM|1:05|"$1,200.5"|01\n2021-04-01T10:00Z|2:10|(3)|1.10\n',
        b"@relation r\n@attribute a real\n@attribute 'y' {u,v}\n@data\n1,u\n% note\n2,'v'\n",
    ]
    return fuzz(folder, [(seed, None) for seed in seeds], mutated, read_and_train, **limits)


FUZZERS = {function.__name__: function for function in (native, libsvm_model, libsvm_data, table)}

if __name__ == "__main__":
    import resource  # Windows lacks it.

    resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
    scratch = Path(tempfile.mkdtemp())
    print(f"The last input is {scratch / 'input'}", flush=True)
    print(dict(FUZZERS[sys.argv[1]](scratch, seconds=float(sys.argv[2]))))
