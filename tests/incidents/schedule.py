"""When each case starts, so that they share two cores."""

from typing import Sequence

from cases import Case

# Between two hungry phases, since a start takes a varying time.
MARGIN_SECONDS = 5
# Between two starts, since each compiles for a few seconds.
STAGGER_SECONDS = 8


def length(case: Case) -> float:
    return sum(phase.seconds for phase in case.phases)


def start_times(cases: Sequence[Case]) -> dict[str, float]:
    """Seconds from now, by name. Hungry phases follow each other, and the other cases are spread over that time."""
    starts, free_at, end = {}, 0.0, 0.0
    for case in cases:
        if hungry := [index for index, phase in enumerate(case.phases) if phase.hungry]:
            before, through = (sum(phase.seconds for phase in case.phases[:stop])
                               for stop in (hungry[0], hungry[-1] + 1))
            starts[case.name] = start = max(0.0, free_at - before)
            free_at, end = start + through + MARGIN_SECONDS, max(end, start + length(case))
    others = sorted((case for case in cases if case.name not in starts), key=length, reverse=True)
    for number, case in enumerate(others, 1):
        starts[case.name] = max((end - length(case)) * number / len(others), (number - 1) * STAGGER_SECONDS)
    return starts
