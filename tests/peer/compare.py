#!/usr/bin/env python3
"""Runs Diff Deputy and PR-Agent in turn, on one real Gitea and one scripted model, and compares them.

Usage: tests/real-services.sh tests/peer/compare.py DEPUTY_BINARY PR_AGENT_VENV FLASK_REPO

PR_AGENT_VENV has Python 3.12 and pr-agent[gitea]==0.49.0. FLASK_REPO is a copy of pallets/flask. Linux only.
The exit status is 1 if an aim is missed, and 2 if a bot did not do its work.
"""

import argparse
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import memory
from bots import Bot, Deputy, PrAgent
from gitea import Exchange, Proxy, Pull, Repository
from loopback import TIMEOUT, Failure, request, wait_for
from model import Model

TIMED_RUNS = 5
SLOW_MODEL_SECONDS = 2
QUIET_SECONDS = 2

# Each figure's key, its label, and how many times smaller ours should be.
ROWS: list[tuple[str, str, int | None]] = [
    ("seconds", "One pull request: webhook to last comment, s", 3),
    ("api_calls", "One pull request: forge API calls", 3),
    ("git_requests", "One pull request: git's HTTP requests", None),
    ("model_calls", "One pull request: model calls", None),
    ("slowest_ack", "{count} at once: slowest acknowledgement, s", 100),
    ("all_seconds", "{count} at once: time to finish all, s", 2),
    ("idle_memory", "Memory after start-up, MB", 5),
    ("peak_memory", "{count} at once: peak memory, MB", 2),
]
Figures = dict[str, float]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("deputy_binary", "pr_agent_venv", "flask_repo"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--at-once", type=int, default=30, metavar="N", help="pull requests in the burst")
    parser.add_argument("--only", choices=["deputy"], help="run one side, and judge no aim")
    parser.add_argument("--trace", action="store_true", help="list the forge requests of one pull request")
    options = parser.parse_args()
    if options.at_once < 1:
        parser.error("--at-once must be at least 1")

    bots: list[Bot] = [Deputy(options.deputy_binary)]
    if not options.only:
        bots.append(PrAgent(options.pr_agent_venv))
    model, proxy = Model(), Proxy()
    try:
        figures = [measure(bot, model, proxy, options) for bot in bots]
    except (Failure, OSError) as failure:
        print(failure, file=sys.stderr)
        return 2
    return 0 if report(bots, figures, options.at_once) else 1


@dataclass
class Round:
    started_at: float
    slowest_ack: float
    exchanges: list[Exchange]
    model_calls: int

    @property
    def seconds(self) -> float:
        return max(exchange.answered_at for exchange in self.exchanges if exchange.writes_comment) - self.started_at


def measure(bot: Bot, model: Model, proxy: Proxy, options: argparse.Namespace) -> Figures:
    with tempfile.TemporaryDirectory(prefix="peer-") as scratch:
        home = Path(scratch)
        print(f"{bot.name}: opening the pull requests", file=sys.stderr)
        repository = Repository(home.name, options.flask_repo, home)
        pulls = repository.open_pulls(1 + TIMED_RUNS + options.at_once)
        with bot.running(home, proxy.url, model.url) as pid:
            time.sleep(QUIET_SECONDS)
            idle_memory = memory.megabytes(pid)
            model.delay = 0
            _warm_up, *singles = (review(bot, [pull], repository, model, proxy) for pull in pulls[: 1 + TIMED_RUNS])
            model.delay = SLOW_MODEL_SECONDS
            with memory.sampling(pid) as samples:
                burst = review(bot, pulls[1 + TIMED_RUNS :], repository, model, proxy)
    if options.trace:
        for exchange in singles[-1].exchanges:
            seconds = exchange.answered_at - singles[-1].started_at
            print(f"{seconds:7.3f} {exchange.status} {exchange.method} {exchange.path}", file=sys.stderr)
    return {
        "seconds": median(run.seconds for run in singles),
        "api_calls": median(sum(exchange.is_api for exchange in run.exchanges) for run in singles),
        "git_requests": median(sum(not exchange.is_api for exchange in run.exchanges) for run in singles),
        "model_calls": median(run.model_calls for run in singles),
        "slowest_ack": burst.slowest_ack,
        "all_seconds": burst.seconds,
        "idle_memory": idle_memory,
        "peak_memory": max(samples),
    }


def review(bot: Bot, pulls: list[Pull], repository: Repository, model: Model, proxy: Proxy) -> Round:
    """Sends the webhooks together, waits for the bot to finish, and checks what it posted."""
    proxy.exchanges.clear()
    model.steps.clear()
    together = threading.Barrier(len(pulls))

    def deliver(pull: Pull) -> tuple[float, float]:
        together.wait()
        sent_at = time.monotonic()
        request("POST", bot.url + bot.webhook_path, pull.headers, pull.payload)
        return sent_at, time.monotonic() - sent_at

    with ThreadPoolExecutor(len(pulls)) as senders:
        sent_at, acks = zip(*senders.map(deliver, pulls), strict=True)

    def is_over() -> bool:
        silence = time.monotonic() - (proxy.exchanges[-1].answered_at if proxy.exchanges else min(sent_at))
        if silence < QUIET_SECONDS:
            return False
        # A bot that has failed never ends its review. The checks below say what is missing.
        return silence > 90 or sum(map(bot.ends_review, proxy.exchanges)) >= len(pulls)

    wait_for("the reviews", is_over, TIMEOUT)
    faults = [f"pull request {pull.number}: {fault}" for pull in pulls for fault in bot.faults(repository, pull.number)]
    faults += [f"too few model calls for {step}" for step in bot.steps if model.steps.count(step) < len(pulls)]
    if faults:
        raise Failure("; ".join(faults))
    run = Round(min(sent_at), max(acks), proxy.exchanges.copy(), len(model.steps))
    print(f"{bot.name}: {len(pulls)} reviewed in {run.seconds:.2f} s", file=sys.stderr)
    return run


def report(bots: list[Bot], figures: list[Figures], count: int) -> bool:
    """Prints the table, and says whether every aim that could be judged was met."""
    is_compared = len(bots) == 2
    table = [["", *(bot.name for bot in bots), *(["Ratio", "Aim", ""] if is_compared else [])]]
    for key, label, factor in ROWS:
        values = [side[key] for side in figures]
        row = [label.format(count=count), *(f"{value:.3g}" if value < 100 else f"{value:.0f}" for value in values)]
        if is_compared and factor:
            ours, theirs = values
            row += [f"{ours / theirs:.3g}", f"1/{factor}", "met" if ours * factor <= theirs else "MISSED"]
        table.append(row)
    for label, *cells in table:
        print(f"{label:<46}{''.join(f'{cell:>12}' for cell in cells)}".rstrip())
    return not any("MISSED" in row for row in table)


if __name__ == "__main__":
    sys.exit(main())
