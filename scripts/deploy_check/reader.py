"""Follows a page of the manual as its reader does: saves its files, and types its commands into one bash.

A block that starts with `# NAME.EXT` is a file, and a `text` block is what the block before it prints.
"""

import os
import re
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

from .emulator import HOST, ROOT, free_port
from .report import PATIENCE_S, Failed
from .stack import Stack

OF_THE_CLONE = (".tools", "clients", "examples", "scripts")
PORT = re.compile(r"(?<=--port )\d+|(?<=127\.0\.0\.1:)\d+")
SERVER = re.compile(
    r"^((?:\w+=\S+ )?(?:uvicorn|cargo run -- dev|weir (?:dev|serve|console))\b[^#&\n]*).*",
    re.MULTILINE,
)
# These change nothing, and their answers trail the block before, so they are asked again.
LOOK = re.compile(r"weir (check|statement) .*|.* bill")

# The check has made both builds already.
STAND_INS = """
set -euo pipefail
cargo() { case $* in "install --locked --path cli") ;; "run -- "*) exec weir "${@:3}" ;; *) false ;; esac; }
sam() { [[ $* == build ]] || command sam "$@" --template-file "$TEMPLATE" --config-file "$SAMCONFIG"; }
listening() { PORT=$1; until (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do kill -0 $! && sleep 0.1 || return; done; }
"""
# The API's URL is given, as Stack.url explains, and the answer is yes where a person is asked.
WEIR = """#!/usr/bin/env bash
case " $* ${WEIR_STACK:+--stack} " in
  *" import "* | *" entity erase "* | *" namespace delete "*) set -- "$@" --yes ;;
  *" export "* | *" --scan "* | *" repair-usage "*) ;;
  *" --stack "*) export WEIR_URL=$STACK_URL ;;
  *) export WEIR_URL=$DEV_URL ;;
esac
exec "$WEIR_BIN" "$@"
"""


def blocks(page: str) -> list[tuple[str, str]]:
    """Each one's language and text."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return [(language, dedent(block)) for language, block in found]


def furnish(folder: Path) -> None:
    """Makes the folder pass for the top of a clone."""
    for name in OF_THE_CLONE:
        (folder / name).symlink_to(ROOT / name)
    (folder / "bin").mkdir()
    (folder / "bin/weir").write_text(WEIR)
    (folder / "bin/weir").chmod(0o755)


def undated(text: str) -> list[str]:
    """The words, since the clock is real and the width of a date can move the columns."""
    return re.sub(r"\b\d{4}-\d\d[-+:.\dTZ]*", "DATE", text).split()


class Reader:
    def __init__(self, stack: Stack, folder: Path) -> None:
        self.folder = folder
        self.ports: defaultdict[str, int] = defaultdict(free_port)
        self.transcript = ""
        self.bash = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=os.environ
            | {
                "PATH": f"{folder}/bin:{os.environ['PATH']}",
                "WEIR_BIN": str(stack.command),
                "DEV_URL": f"http://{HOST}:{self.ports['8080']}",
                "STACK_URL": stack.url(),
                "TEMPLATE": str(stack.template),
                "SAMCONFIG": str(ROOT / "samconfig.toml"),
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # so that its servers end with it
        )
        self.enter(STAND_INS)

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.bash.pid, signal.SIGKILL)
        self.bash.wait()

    def follow(self, page: str) -> None:
        commands = printed = ""
        for language, text in blocks(page):
            if language == "sh":
                commands, printed = text, self.enter(text)
            elif language == "text":
                self._compare(commands, printed, text)
            elif name := re.match(r"# (\w+\.\w+)\n", text):
                (self.folder / name[1]).write_text(text)
            else:
                raise Failed(f"{page} has a block that is no command or file:\n{text}")

    def enter(self, commands: str) -> str:
        """Runs them, and returns what they printed. A server goes to the background, on a free port."""
        moved = PORT.sub(lambda port: str(self.ports[port[0]]), commands)
        (self.folder / "block").write_text(SERVER.sub(self._in_background, moved))
        assert self.bash.stdin and self.bash.stdout
        print(". ./block </dev/null >out 2>err; echo", file=self.bash.stdin, flush=True)
        survived = self.bash.stdout.readline()
        printed, errors = (self._take(name) for name in ("out", "err"))
        if not survived:
            raise Failed(f"{commands}\n{printed}{errors}")
        self.transcript += printed
        return printed

    def _take(self, name: str) -> str:
        text = (self.folder / name).read_text()
        # A server has the file open, and must not write into the next block's.
        (self.folder / name).unlink()
        return text

    def _in_background(self, line: re.Match[str]) -> str:
        if named := re.search(r"--port (\d+)", line[1]):
            return f"{line[1]} &\nlistening {named[1]}"
        port = free_port()
        return f"{line[1]} --port {port} &\nlistening {port}"

    def _compare(self, commands: str, printed: str, shown: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while undated(printed) != undated(shown):
            if not LOOK.fullmatch(commands.strip()) or time.monotonic() > deadline:
                raise Failed(f"{commands}printed\n{printed}and not\n{shown}")
            time.sleep(0.5)
            printed = self.enter(commands)
