"""Builds the stack, deploys it to ministack on loopback and uses it. Nothing reaches AWS."""

import argparse
import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from . import emulator
from .report import Failed
from .stack import FUNCTIONS, Stack
from .steps import STEPS

BUILT = emulator.ROOT / ".aws-sam/build/template.yaml"


def lay_out(binaries: Path, folder: Path) -> Path:
    """Copies the template, and puts each binary where its CodeUri points, as `bootstrap`."""
    for function in map(str.lower, FUNCTIONS):
        code = folder / "functions" / function
        code.mkdir(parents=True)
        shutil.copy(binaries / f"weir-{function}", code / "bootstrap")
    return Path(shutil.copy(emulator.ROOT / "template.yaml", folder))


def build_command(aws: emulator.Emulator) -> Path:
    built = aws.run(
        "cargo", "build", "--workspace", "--bin=weir", "--message-format=json"
    )
    paths = (json.loads(line).get("executable") for line in built.splitlines())
    return Path(next(filter(None, paths)))


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/deploy-check", description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--skip-build",
        action="store_true",
        help="deploy the template and binaries that the last `sam build` left",
    )
    source.add_argument(
        "--binaries",
        type=Path,
        metavar="FOLDER",
        help="build nothing, and use the four binaries in this folder, such as target/debug",
    )
    given = parser.parse_args()
    if given.skip_build and not BUILT.exists():
        parser.error(f"--skip-build needs {BUILT}; run once without it")
    for name in ["weir", *(f"weir-{function.lower()}" for function in FUNCTIONS)]:
        if given.binaries and not (given.binaries / name).is_file():
            parser.error(f"{given.binaries} has no {name}; run cargo build --workspace")
    return given


def main() -> int:
    given = options()
    try:
        with emulator.running() as aws, TemporaryDirectory() as folder:
            if given.binaries:
                template = lay_out(given.binaries, Path(folder))
                command = given.binaries.resolve() / "weir"
            else:
                if not given.skip_build:
                    print("sam build")
                    aws.run("sam", "build")
                print("cargo build")
                template, command = BUILT, build_command(aws)
            print("sam deploy")
            stack = Stack(aws, template, command)
            for step in STEPS:
                print(step.__doc__)
                step(stack)
    except Failed as failure:
        print(f"FAILED: {failure}\nThe emulator's log is {emulator.LOG}")
        return 1
    print(f"All {len(STEPS)} steps passed, on an emulator.")
    return 0


sys.exit(main())
