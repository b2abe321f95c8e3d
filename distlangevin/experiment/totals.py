"""The ledgers of all ranks, and of the run before it was resumed, added up on root."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from distlangevin.comm.channel import Channel
from distlangevin.comm.ledger import ALGORITHM, WORK, Purpose

Totals = dict[str, Any]  # plain enough for JSON


@dataclass
class RunningTotals:
    carried: Totals = field(default_factory=dict)  # from the checkpoint, if the run was resumed

    def counters(self) -> dict[str, int]:
        """Where the series' cumulative counts stood at the resume."""
        accounts = list(self.carried.get("ledger", {}).values())[ALGORITHM]
        sent = {f"mpi_{unit}": sum(account[unit] for account in accounts) for unit in ("messages", "bytes")}
        return dict(zip(WORK, self._carried_work(), strict=True)) | sent

    def _carried_work(self) -> list[int]:
        return list(self.carried.get("work", [0] * len(WORK)))

    def total(self, channel: Channel, seconds: dict[str, float], purpose: Purpose) -> Totals:
        """Collective. Only root's answer is complete."""
        ledger = channel.ledger
        used = np.flatnonzero(ledger.sent[..., 0].any(axis=0))
        reports = channel.gather((used, ledger.sent[:, used], ledger.work, seconds), purpose)
        sent, work = np.zeros((len(Purpose), 2), np.int64), np.array(self._carried_work())
        traffic: dict[str, Counter[tuple[int, int]]] = {"messages": Counter(), "bytes": Counter()}
        for pair in self.carried.get("traffic", []):
            for unit, counts in traffic.items():
                counts[pair["source"], pair["target"]] = pair[unit]
        for source, (targets, counts_sent, work_done, _) in enumerate(reports):
            sent, work = sent + counts_sent.sum(axis=1), work + work_done
            for counts, amounts in zip(traffic.values(), counts_sent.sum(axis=0).T.tolist(), strict=True):
                counts.update({(source, int(t)): amount for t, amount in zip(targets, amounts, strict=True)})
        accounts = {}
        for each in Purpose:
            earlier = self.carried.get("ledger", {}).get(each.name.lower(), {})
            now = zip(("messages", "bytes", "collectives"), [*sent[each], ledger.collectives[each]], strict=True)
            accounts[each.name.lower()] = {unit: int(amount) + earlier.get(unit, 0) for unit, amount in now}
        by_rank = {name: [rank_seconds[name] for *_, rank_seconds in reports] for name in seconds}
        return {
            "work": work.tolist(),
            "ledger": accounts,
            "traffic": [
                {"source": source, "target": target}
                | {unit: counts[source, target] for unit, counts in traffic.items()}
                for source, target in sorted(traffic["messages"])
            ],
            "seconds": {
                name: sum(times) / channel.size + self.carried.get("seconds", {}).get(name, 0.0)
                for name, times in by_rank.items()
            },
            "seconds_by_rank": by_rank,
        }
