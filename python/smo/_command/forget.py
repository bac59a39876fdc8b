"""smo forget"""

from argparse import Namespace

from smo._command.update import load_incremental
from smo._files.lock import locked
from smo._tables.table import counted


def run(options: Namespace) -> None:
    with locked(options.model):
        model = load_incremental(options.model)
        before = len(model.sample_ids_)
        if options.keys is None:
            model.forget(options.ids)
        elif getattr(model, "key", None) is None:
            raise ValueError(f"{options.model}: it has no key column; train it with --key")
        else:
            model.forget(keys=options.keys)
        model.save(options.model, format="smo")
    if not options.quiet:
        kept = len(model.sample_ids_)
        print(f"Forgot {counted(before - kept, 'row')}, and keeps {kept:,}")
