"""The machine and the versions that a run was made with."""

import importlib.metadata
import json
import os
import platform
import re
from pathlib import Path

from .programs import Runs, environment, output_of


def measure(_scale: float) -> Runs:
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    packages = json.loads(Path("bench/node/package.json").read_text())["dependencies"]
    return {
        "processor": {
            "cores": len(os.sched_getaffinity(0)),
            "model": models[0] if models else platform.machine(),
        },
        "versions": {
            "zae-limiter": importlib.metadata.version("zae-limiter"),
            "Python": platform.python_version(),
            "rate-limiter-flexible": packages["rate-limiter-flexible"],
            "Node": version_of("node", "--version"),
            "Redis": version_of("redis-server", "--version"),
            "nginx": version_of("sh", "-c", "nginx -v 2>&1"),
        },
    }


def version_of(*command: str) -> str:
    return str(re.findall(r"\d+\.\d+\.\d+", output_of(command, environment()))[0])


def show(parts: dict[str, Runs]) -> None:
    processor, versions = parts["machine"]["processor"], parts["machine"]["versions"]
    print(
        f"\nThe machine had {processor['cores']} cores ({processor['model']}), which all the programs shared."
    )
    print(
        f"They were {', '.join(f'{name} {version}' for name, version in versions.items())}."
    )
