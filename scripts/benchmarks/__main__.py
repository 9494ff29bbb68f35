"""Print the table of speeds: ``python scripts/benchmarks [GROUP ...]``.

Each group is a module here, ``speed_GROUP.py``, whose ``run_benchmarks()`` yields its measurements.
"""

import argparse
import importlib
from pathlib import Path

GROUPS = sorted(path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="default: all")
    groups = parser.parse_args().groups or GROUPS
    print("| case | gemanrestore | peer or baseline | ratio |\n| --- | --- | --- | --- |")
    for group in groups:
        for row in importlib.import_module(f"speed_{group}").run_benchmarks():
            print(row, flush=True)
