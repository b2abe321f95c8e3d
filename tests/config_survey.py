"""Run random configs on 1 and 3 ranks, with a resume and a rerun from config.toml.

python tests/config_survey.py [COUNT [FIRST_SEED]]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from support.jobs import build_shim
from support.random_configs import check, random_config

BATCH = 100  # configs in one MPI job, which has a timeout

if __name__ == "__main__":
    count, first = (int(word) for word in [*sys.argv[1:], *["300", "1000"][len(sys.argv) - 1 :]])
    failed, refused = 0, Counter()
    with tempfile.TemporaryDirectory() as folder:
        shim = build_shim(Path(folder))
        for start in range(first, first + count, BATCH):
            faults, refusals = check(range(start, min(start + BATCH, first + count)), Path(folder), shim)
            failed, refused = failed + len(faults), refused + refusals
            for seed, fault in faults.items():
                config = random_config(seed)
                config["objective"] = {name: value for name, value in config["objective"].items() if "data" not in name}
                print(config, fault, sep="\n", end="\n\n", flush=True)
    for reason, times in refused.most_common():
        print(f"{times:4} {reason}")
    print(f"{count} configs: {refused.total()} refused, {failed} failed")
    sys.exit(1 if failed else 0)
