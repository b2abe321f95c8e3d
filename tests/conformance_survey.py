"""The conformance test on every rule, saver and kind of graph. It takes some minutes, so CI does not run it.

    python tests/conformance_survey.py

The kinds of objective take turns. Combinations that are refused are counted by their reason.
"""

import sys
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

from support.combinations import all_cases, reasons_against
from support.conformance import assert_matches_textbook, assert_same_run, interrupted_runs
from support.jobs import build_shim

import distlangevin


def full_product():
    for number, (_, group) in enumerate(groupby(all_cases(), lambda case: case[:3])):
        variants = list(group)
        accepted = [case for case in variants if not reasons_against(case)]
        yield accepted[number % len(accepted)] if accepted else variants[0]


def refusal(case):
    try:
        distlangevin.run(case.config())
    except distlangevin.InputError as error:
        return next((words for words in reasons_against(case) if words in str(error)), None)
    return None


def faults(cases, folder, shim):
    for case, resumed in interrupted_runs(cases, folder, shim).items():
        try:
            whole = distlangevin.run(case.config())
            assert_matches_textbook(case, whole)
            assert_same_run(resumed, whole)
        except AssertionError as error:
            yield f"{case}: {error}"


def main():
    cases = list(full_product())
    refused = {case: refusal(case) for case in cases if reasons_against(case)}
    found = [f"{case} is not refused for its reason" for case, words in refused.items() if words is None]
    for words, count in Counter(refused.values()).most_common():
        print(f"{count:5} refused: {words}", flush=True)
    for rule, group in groupby((case for case in cases if case not in refused), lambda case: case.rule):
        with tempfile.TemporaryDirectory() as folder:
            accepted = list(group)
            own = list(faults(accepted, Path(folder), build_shim(Path(folder))))
        print(f"{len(accepted):5} run with {rule}, {len(own)} wrong", flush=True)
        found += own
    return "\n".join(found) or None


if __name__ == "__main__":
    sys.exit(main())
