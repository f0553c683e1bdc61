"""Measure the workbench and its peers in one run, check every result, and print the ratios."""

import argparse
import json
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import workbench as wb
from benchmarks import (
    captures,
    compiling,
    counters,
    diagnosis,
    inside,
    kernels,
    overheads,
    remote,
    searching,
    trust,
)
from benchmarks.figures import Figure

SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[Figure]]] = {
    "overheads": overheads.against_peers,
    "waits": overheads.waits,
    "kernels": kernels.against_peers,
    "instrument": kernels.against_wall_clock,
    "trust": trust.measure,
    "margin": trust.small_differences,
    "regions": inside.region_shares,
    "sweep": searching.utilisation,
    "strategies": searching.strategies,
    "compile": compiling.measure,
    "capture": captures.measure,
    "remote": remote.measure,
    "sanitizer": inside.sanitizing,
    "model": inside.against_nsight,
    "counters": counters.measure,
    "diagnosis": diagnosis.planted,
    "ladders": diagnosis.ladders,
    "tune": kernels.tune,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all but tune"
    )
    parser.add_argument("--executorch", type=Path, help="a checkout, for the compile section")
    parser.add_argument("--ggml", type=Path, help="a checkout, for the kernels section")
    parser.add_argument(
        "--operator", action="append", choices=kernels.SIZES, help="only this, in kernels and tune"
    )
    parser.add_argument("--llama", type=Path, help="llama-bench, for the capture section")
    parser.add_argument("--record", type=Path, help="write the sweep section's space to this CSV")
    parser.add_argument("--json", type=Path, help="write the figures to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    print(wb.devices().iloc[0][["name", "driver"]].to_string())
    figures, failed = [], False
    for name in arguments.sections or [each for each in SECTIONS if each != "tune"]:
        print(f"\n{name}", flush=True)
        try:
            for figure in SECTIONS[name](arguments):
                figures.append(figure)
                print(f"  {figure}", flush=True)
        except (wb.WorkbenchError, AssertionError):
            traceback.print_exc()
            failed = True
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(each) for each in figures], indent=1))
    return int(failed)


raise SystemExit(main())
