"""Write shared/rules/tests/calendar/cron_vectors.txt: what cronsim says about many crons.

Each line is a kind and its values, separated by "|":

    refused|CRON           cronsim does not accept it
    never|CRON             cronsim accepts it and finds no instant
    zone|NAME|BASE|STARTS  for the lines below: a Unix time, and starts in seconds from it
    cron|CRON|NEXT|LAST    for each start, the next and the last instant in minutes from BASE

"5x3" is 5 three times. "5!" replaces a wrong answer of cronsim's: see `known_fault`.
"""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

OUTPUT = Path(__file__).parent.parent / "shared/rules/tests/calendar/cron_vectors.txt"
HOUR = 3600
DAY = 24 * HOUR
ZONES = ["America/New_York", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"]
# Seconds around a clock change.
DENSE = sorted(
    {0}
    | {
        sign * seconds
        for sign in (-1, 1)
        for seconds in (1, 900, 1799, 1800, 2700, 3599, 3600, 5400, 3 * HOUR, DAY)
    }
)
SPARSE = [days * DAY + days % 5 * 7 * HOUR for days in range(0, 500, 59)]

PICKED = """
* * * * *|0 * * * *|30 * * * *|45 * * * *|*/15 * * * *|*/7 */2 * * *|0 */3 * * *
* 0 * * *|* 1 * * *|* 2 * * *|* 3 * * *|* 23 * * *|*/20 0-3 * * SUN|* * * * 6|*,5 2 * * *
0 0 * * *|30 0 * * *|0 1 * * *|30 1 * * *|45 1 * * *|59 1 * * *|0 2 * * *|15 2 * * *
30 2 * * *|0 3 * * *|0 23 * * *|30 23 * * *|59 23 * * *|0 0-23/2 * * *|0-59 0-23 * * *
5/10 0-3 * * *|5,* 2 * * *|0,30 1,2,23 * * *|0 0 * * 0|0 0 * * 7|30 2 * * sUn|0 0 * * 5-7
0 0 * * 1/2|0 0 * * 7/2|0 0 * * */7|0 9 * * mon-Fri/2|0 0 * * SUN-SUN|0 0 * * MON-7
0 0 L * *|0 0 lw * *|0 0 L,LW,15 * *|0 0 L/2 * *|0 0 LW/3 * *|0 0 LW * 0|0 0 L 2 *
0 0 * * 5L|30 2 * * 0l|30 2 * * 7L|0 0 * * 1#2|0 2 * * sun#1|0 2 * * 7#2|0 0 * 2 MON#5
0 0 * * 1#1,5L,3|0 0 */2 * 1|0 0 1-31/2 * 1|0 0 13 * 5|0 0 13 * */5|0 0 1-31 * 1
0 0 *,1 * 1|0 0 1,* * 1|0 0 1 * *,1|0 0 1 * 1,*|0 0 31 * *|0 0 29 2 *|0 0 30 2 1
0 0 29 2 */7|0 0 1 jan,Jul *|0 0 1 FEB/3 *|0 0 1 mar-OCT/2 *|0 0 1 */5 *|00 002 01 * *
5-5/10 2 * * *|*/100000 * * * *|0 0 * * 1#02|0 0 30,L 2 *
"""
DOUBTFUL = """
*|* * * *|60 * * * *|* 24 * * *|* * 0 * *|* * 32 * *|* * * 0 *|* * * 13 *|* * * * 8
*/0 * * * *|/5 * * * *|*/ * * * *|*/2/3 * * * *|5-1 * * * *|1- * * * *|-1 * * * *
1-2-3 * * * *|*-5 * * * *|1,,2 * * * *|1, * * * *|+1 * * * *|1.5 * * * *|** * * * *
L * * * *|* L * * *|* * * L *|* * * * L|* * 5L * *|* * L-2 * *|* * 15W * *|* * W * *
* * ? * *|* * * * ?|* * * * +1|* * * * FRIL|* * * * 5#L|* * * * 8L|* * * * 1-5L
* * * * 5L/2|* * * * 1#0|* * * * 1#6|* * * * 1-5#2|* * * * 1#2/2|* * * * *#2|* * 1#2 * *
* * * * MON-SUN|* * * * FRI-MON|* * * * MONDAY|* * * * JAN|* * * MON *|* * * DEC-JAN *
* * * */FEB *|MON * * * *|0 0 30 2 *|0 0 31 4,6 *|0 0 31 2 */2|0 0 */20 * 1#2|@reboot
"""

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
WEEKDAYS = "sun mon tue wed thu fri sat"


def listed(text: str) -> list[str]:
    return text.strip().replace("\n", "|").split("|")


def random_field(rng: Random, low: int, high: int, names: str, extra: str) -> str:
    def spell(value: int) -> str:
        name = names.split()[value - low : value - low + 1]
        if not name or rng.random() < 0.5:
            return str(value)
        return "".join(rng.choice([letter, letter.upper()]) for letter in name[0])

    def term() -> str:
        first, last = map(spell, sorted(rng.randint(low, high) for _ in range(2)))
        step = rng.randint(1, high // 2 + 1)
        span = f"{first}-{last}"
        forms = [first, last, span, f"*/{step}", f"{first}/{step}", f"{span}/{step}"]
        return rng.choice(forms + extra.split())

    return ",".join(term() for _ in range(rng.choice([1, 1, 1, 2, 3])))


def random_cron(rng: Random) -> str:
    nth = f"{rng.randint(0, 7)}L {rng.randint(0, 7)}#{rng.randint(1, 5)}"
    fields = [
        (0.1, random_field(rng, 0, 59, "", "0 30")),
        (0.2, random_field(rng, 0, 23, "", "0 1 2 23 0-3")),
        (0.6, random_field(rng, 1, 31, "", "L LW")),
        (0.7, random_field(rng, 1, 12, MONTHS, "")),
        (0.5, random_field(rng, 0, 7, WEEKDAYS, nth)),
    ]
    return " ".join("*" if rng.random() < star else text for star, text in fields)


def mistype(rng: Random, cron: str) -> str:
    at = rng.choice([index for index, char in enumerate(cron) if char != " "])
    return cron[:at] + rng.choice("*,-/#LW0379?") + cron[at + rng.randint(0, 1) :]


def verdict(cron: str) -> str:
    try:
        fires = next(CronSim(cron, wall(1_700_000_000, ZoneInfo("UTC"))), None)
    except CronSimError:
        return "refused"
    return "cron" if fires else "never"


def wall(at: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(at, zone).replace(tzinfo=None)


def clock_changes(zone: ZoneInfo) -> Iterator[int]:
    """Those of 2025, which later zone data will not move."""
    for at in range(1_735_689_600, 1_735_689_600 + 365 * DAY, 1800):
        before, after = (datetime.fromtimestamp(t, zone) for t in (at - 1, at))
        if before.utcoffset() != after.utcoffset():
            yield at


def fixed_time(cron: str) -> bool:
    return not any(field.startswith("*") for field in cron.split()[:2])


def ask(cron: str, zone: ZoneInfo, at: int, *, reverse: bool) -> int:
    # The microsecond makes a backward search include `at`.
    start = datetime.fromtimestamp(at, zone).replace(microsecond=1)
    return int(next(CronSim(cron, start, reverse=reverse)).timestamp())


def run(cron: str, zone: ZoneInfo, start: int, *, reverse: bool) -> Iterator[list[int]]:
    """The instants of each wall-clock time that cronsim names from `start` on."""
    if fixed_time(cron):
        for local in CronSim(cron, datetime.fromtimestamp(start, zone), reverse):
            yield [int(local.timestamp())]
        return
    for local in CronSim(cron, wall(start, zone), reverse):
        both = (int(local.replace(tzinfo=zone, fold=f).timestamp()) for f in (0, 1))
        yield [at for at in both if wall(at, zone) == local]


def instants_around(cron: str, zone: ZoneInfo, at: int) -> list[int]:
    """Every instant within hours of `at`, and one beyond on each side."""
    start = at - 3 * HOUR
    while datetime.fromtimestamp(start, zone).fold:
        start -= HOUR
    found = set(next(filter(None, run(cron, zone, start + 1, reverse=True))))
    for instants in run(cron, zone, start, reverse=False):
        found.update(instants)
        if instants and instants[0] > at + 2 * HOUR:
            break
    return sorted(found)


def known_fault(cron: str, zone: ZoneInfo, at: int) -> bool:
    """Whether cronsim's answer may depend on where it starts.

    With a fixed time, it forgets that it is in the second pass of a repeated hour.
    Otherwise it jumps by whole hours and to midnight, which goes astray where the
    clocks change by half an hour or at midnight.
    """
    if fixed_time(cron):
        return datetime.fromtimestamp(at, zone).fold == 1
    return zone.key in ("Australia/Lord_Howe", "America/Santiago")


def answers(cron: str, zone: ZoneInfo, base: int, starts: list[int]) -> str:
    columns: dict[bool, list[str]] = {False: [], True: []}
    for at in (base + start for start in starts):
        instants = instants_around(cron, zone, at)
        for reverse, column in columns.items():
            right = instants[bisect_right(instants, at) - reverse]
            differs = ask(cron, zone, at, reverse=reverse) != right
            if differs and not known_fault(cron, zone, at):
                raise SystemExit(f"cronsim contradicts itself: {cron}, {zone}, {at}")
            column.append(f"{(right - base) // 60}{'!' * differs}")
    return "|".join(map(shorten, columns.values()))


def shorten(values: list[str]) -> str:
    runs = ((value, len(list(same))) for value, same in groupby(values))
    return " ".join(value if n == 1 else f"{value}x{n}" for value, n in runs)


def block(crons: list[str], name: str, base: int, starts: list[int]) -> Iterator[str]:
    yield f"zone|{name}|{base}|{' '.join(map(str, starts))}"
    for cron in crons:
        if (kind := verdict(cron)) == "cron":
            yield f"cron|{cron}|{answers(cron, ZoneInfo(name), base, starts)}"
        else:
            yield f"{kind}|{cron}"


def lines() -> Iterator[str]:
    rng = Random(1)
    yield "# Written by scripts/cron_vectors.py, which describes the format."
    for name in ZONES:
        for change in clock_changes(ZoneInfo(name)):
            crons = listed(PICKED) + [random_cron(rng) for _ in range(50)]
            yield from block(crons, name, change, DENSE)
    crons = listed(PICKED) + listed(DOUBTFUL)
    crons += [mistype(rng, random_cron(rng)) for _ in range(500)]
    yield from block(crons, "UTC", 1_703_980_800, SPARSE)


if __name__ == "__main__":
    OUTPUT.write_text("\n".join(lines()) + "\n", encoding="utf-8")
