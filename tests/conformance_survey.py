"""The conformance test on every rule, saver and kind of graph. It takes some minutes, so CI does not run it.

    python tests/conformance_survey.py [RULE ...]

The kinds of objective take turns. Combinations that are refused are counted by their reason.
"""

import sys
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

from support.combinations import RULES, all_cases, reasons_against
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


def faults(cases, check):
    found = []
    for case in cases:
        try:
            check(case)
        except AssertionError as error:
            found.append(f"{case}: {error}")
    return found


def faults_on_ranks(cases, alone):
    with tempfile.TemporaryDirectory() as folder:
        resumed = interrupted_runs(cases, Path(folder), build_shim(Path(folder)))
        return faults(cases, lambda case: assert_same_run(resumed[case], alone[case]))


def main(rules):
    cases = [case for case in full_product() if case.rule in rules]
    refused = {case: refusal(case) for case in cases if reasons_against(case)}
    found = [f"{case} is not refused for its reason" for case, words in refused.items() if words is None]
    print(*found, sep="\n")
    for words, count in Counter(refused.values()).most_common():
        print(f"{count:5} refused: {words}", flush=True)
    alone = {case: distlangevin.run(case.config()) for case in cases if case not in refused}
    found += (wrong := faults(alone, lambda case: assert_matches_textbook(case, alone[case])))
    print(f"{len(alone):5} run against the textbook, {len(wrong)} wrong", *wrong, sep="\n", flush=True)
    for rule in rules:
        own = [case for case in alone if case.rule == rule]
        found += (wrong := faults_on_ranks(own, alone))
        print(f"{len(own):5} of {rule} resumed on three ranks, {len(wrong)} wrong", *wrong, sep="\n", flush=True)
    return f"{len(found)} faults." if found else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(RULES)))
