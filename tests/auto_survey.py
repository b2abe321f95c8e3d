"""Run random convex configs under "auto", and count those that are refused, blow up, stall or make progress.

python tests/auto_survey.py [COUNT] [SEED] [NUMBER ...]

With numbers, only those configs are run.
"""

import sys
from collections import Counter

from support.survey import draw_config, outcome, reason


def described(config):
    objective = {key: value for key, value in config["objective"].items() if key != "data"}
    graph = {key: len(value) if key == "edges" else value for key, value in config["graph"].items()}
    return f"{config['dynamics']} {graph} {objective} {config['communication']}"


def main(count=2000, seed=0, *numbers):
    outcomes, reasons = Counter(), Counter()
    for number in numbers or range(count):
        config = draw_config(seed, number)
        name, detail = outcome(config)
        outcomes[name] += 1
        if name == "refused":
            reasons[reason(detail)] += 1
        if numbers or name in ("blew up", "stalled") or "no stable step" in detail:
            print(f"{number} {name}: {detail}\n    {described(config)}", flush=True)
        if outcomes.total() % 100 == 0:
            print(dict(outcomes), flush=True)
    print(dict(outcomes))
    for text, times in reasons.most_common():
        print(f"{times:5} {text}")
    return outcomes["blew up"] > 0 or outcomes["refused"] > outcomes.total() / 5


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
