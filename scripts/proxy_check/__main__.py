"""Runs every step behind each proxy, and stops at the first that fails."""

import sys

from . import rig, steps


def main() -> None:
    proxies = sys.argv[1:] or list(rig.COMMANDS)
    if unknown := set(proxies) - set(rig.COMMANDS):
        sys.exit(
            f"proxy-check: unknown proxy {min(unknown)!r} (expected {', '.join(rig.COMMANDS)})"
        )
    for proxy in proxies:
        for by_address, checks in [(False, steps.BY_KEY), (True, steps.BY_ADDRESS)]:
            with rig.start(proxy, by_address=by_address) as started:
                for check in checks:
                    check(started)
                    print(
                        f"ok  {proxy}: {check.__name__.replace('_', ' ')}", flush=True
                    )


if __name__ == "__main__":
    main()
