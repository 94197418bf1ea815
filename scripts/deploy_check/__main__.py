"""Builds the stack, deploys it to ministack on loopback and uses it. Nothing reaches AWS."""

import argparse
import sys

from . import emulator
from .report import Failed
from .stack import Stack
from .steps import STEPS

BUILT = emulator.ROOT / ".aws-sam/build/template.yaml"


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/deploy-check", description=__doc__)
    parser.add_argument(
        "--skip-build",
        action="store_true",
        help="deploy the template and binaries that the last `sam build` left",
    )
    skip_build = parser.parse_args().skip_build
    if skip_build and not BUILT.exists():
        parser.error(f"--skip-build needs {BUILT}; run once without it")

    try:
        with emulator.running() as aws:
            if not skip_build:
                print("sam build")
                aws.run("sam", "build")
            print("sam deploy")
            stack = Stack(aws)
            for step in STEPS:
                print(step.__doc__)
                step(stack)
    except Failed as failure:
        print(f"FAILED: {failure}\nThe emulator's log is {emulator.LOG}")
        return 1
    print(f"All {len(STEPS)} steps passed, on an emulator.")
    return 0


sys.exit(main())
