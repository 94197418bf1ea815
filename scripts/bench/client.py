"""One caller's acquires, through the Python package or as bare HTTP. Arguments: package|bare PORT MILLISECONDS"""

import importlib
import json
import sys

from .callers import Caller, one_caller
from .served import bare_http


def through_package(port: int) -> Caller:
    weir = importlib.import_module("weir").Weir(f"http://127.0.0.1:{port}")
    return lambda key: bool(weir.acquire(key, "chat").allowed)


if __name__ == "__main__":
    way, number, milliseconds = sys.argv[1:]
    caller = (through_package if way == "package" else bare_http)(int(number))
    print(json.dumps(one_caller(caller, int(milliseconds) / 1000)))
