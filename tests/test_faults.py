"""A seeded campaign of signals, replaced inputs, surviving ranks and damaged drafts, each with a rerun.

No run may hang, leave a partial output or change a bit.
"""

import os
import time
from collections import Counter
from random import Random
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGUSR1

import pytest
from campaign import COMMANDS, EARLIER, Campaign
from faults import Faults
from runner import Runner
from running import wait_until
from test_checkpoints import stop


def some_ranks(chance: Random, least: int = 1) -> int:
    """Mostly few, since a launch is the larger part of a trial's cost."""
    return max(least, chance.choice([1, 1, 1, 2, 2, 3, 4]))


def signals(campaign: Campaign, command: str, chance: Random, faults: Faults) -> None:
    expected = campaign.expect(command)
    has_earlier = not command.startswith("run") and chance.random() < 0.5
    if has_earlier:
        (campaign.folder / "out.h5").write_bytes(EARLIER)
    for _ in range(chance.choice([1, 1, 1, 2])):
        fault = chance.choice([SIGKILL, SIGKILL, SIGUSR1, SIGUSR1, SIGSTOP])
        # No one can notice that a lone rank has stopped.
        ranks = some_ranks(chance, 2 if fault == SIGSTOP or campaign.nccl else 1)
        ended = campaign.interrupt(command, ranks, fault, chance)
        assert not has_earlier or (campaign.folder / "out.h5").exists()
        campaign.check_outputs(expected, may_be_earlier=has_earlier and ended.code != 0)
    campaign.tally["unfinished"] += ended.code != 0
    assert "set aside" not in campaign.finish(command, some_ranks(chance), chance).stderr


def replaced_input(campaign: Campaign, command: str, chance: Random, faults: Faults) -> None:
    editions = campaign.expect_both(command)
    with campaign.launch(command, some_ranks(chance), chance) as run:
        campaign.await_moment(run, command, chance)
        # A run that both began and ended during the rewriting could not know of it.
        run.suspend(*range(run.ranks))
        campaign.change_input(in_place=chance.random() < 0.5, keeps_time=chance.random() < 0.5)
        run.send(SIGCONT, *range(run.ranks))
        ended = run.end()
    assert ended.code == 0 or (ended.code == 2 and "floats.h5 changed" in ended.messages[-1]), ended.stderr
    campaign.tally["changes refused"] += ended.code == 2
    campaign.check_outputs(*editions)
    campaign.finish(command, some_ranks(chance), chance)


def surviving_rank(campaign: Campaign, command: str, chance: Random, faults: Faults) -> None:
    """One rank sleeps through the end of its run and the whole of the next. Only without locks can that be rank 0."""
    campaign.expect_both(command)
    ranks = some_ranks(chance)
    survivor = chance.randrange(ranks)
    env = faults.no_locks if survivor == 0 or chance.random() < 0.5 else None
    others = [rank for rank in range(ranks) if rank != survivor]
    with campaign.launch(command, ranks, chance, env=env) as run:
        campaign.await_moment(run, command, chance)
        run.suspend(survivor)
        run.process.send_signal(SIGSTOP)  # or mpirun would kill the survivor too
        run.send(SIGKILL, *others)
        wait_until(lambda: not any(map(run.is_alive, others)), "the kills")
        campaign.tally["survivors"] += run.is_alive(survivor)
        # With another input, any write of the survivor would show.
        if chance.random() < 0.5:
            campaign.change_input()
        campaign.finish(command, some_ranks(chance), chance, env)
        run.send(SIGCONT, survivor)
        if others:
            time.sleep(0.05)  # it has only its next tiles to write, and then waits for the dead
        else:
            assert run.end().code in (0, 1, 2)
        run.send(SIGKILL, survivor)
        wait_until(lambda: not run.is_alive(survivor), "the survivor to go")
    assert campaign.shardrun.files() >= campaign.expect(command).outputs.keys()
    campaign.check_outputs(campaign.expect(command))


def damaged_draft(campaign: Campaign, command: str, chance: Random, faults: Faults) -> None:
    campaign.expect(command)
    campaign.interrupt(command, some_ranks(chance), chance.choice([SIGKILL, SIGUSR1]), chance)
    for draft in sorted(campaign.folder.glob(".*.h5.partial")):
        size = draft.stat().st_size
        offset = int(size * chance.random() ** 3)  # the start holds the header, and is written first
        count = min(chance.choice([1, 8, 4096, 1 << 20]), size - offset)
        with open(draft, "r+b") as file:
            if chance.random() < 0.1:
                file.truncate(offset)
            else:
                os.pwrite(file.fileno(), chance.choice([bytes(count), chance.randbytes(count)]), offset)
        campaign.tally["drafts damaged"] += 1
    campaign.tally["damage found"] += "damaged" in campaign.finish(command, some_ranks(chance), chance).stderr


# Their number shares no factor with that of the commands, so that each meets each.
TRIALS = [signals, replaced_input, surviving_rank, signals, damaged_draft]


def run_campaign(shardrun: Runner, faults: Faults, seeds: range, rows: int, nccl: bool = False) -> Counter[str]:
    campaign = Campaign(shardrun, rows, nccl)
    for seed in seeds:
        trial = signals if nccl else TRIALS[seed % len(TRIALS)]
        print(f"trial {seed}: {trial.__name__}")
        trial(campaign, campaign.commands[seed % len(COMMANDS)], Random(seed), faults)
        campaign.tally[trial.__name__] += 1
        campaign.clear()
    print(dict(sorted(campaign.tally.items())))
    return campaign.tally


def rows_for(shardrun: Runner) -> int:
    """Enough for many tiles, which are larger on a GPU."""
    return 1_000_003 if shardrun.device == "gpu" else 200_003


def test_short_campaign(shardrun: Runner, faults: Faults) -> None:
    run_campaign(shardrun, faults, range(len(COMMANDS)), rows_for(shardrun))


def test_a_trial_that_stops_in_the_work_resumes(shardrun: Runner) -> None:
    """On a busy machine, all the timed signals of a short campaign may miss the work. This run is held for its own."""
    campaign, command = Campaign(shardrun, rows_for(shardrun), nccl=False), "scan floats.h5"
    campaign.expect(command)
    assert stop(shardrun, f"{command} -o out.h5").code == 75
    campaign.finish(command, 2, Random(0))
    assert campaign.tally["resumed"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(100, 1100, 125))
def test_long_campaign(shardrun: Runner, faults: Faults, first_seed: int) -> None:
    tally = run_campaign(shardrun, faults, range(first_seed, first_seed + 125), rows_for(shardrun))
    assert tally["resumed"] >= tally["unfinished"] / 4 > 0
    assert tally["changes refused"] and tally["survivors"] and tally["damage found"]


@pytest.mark.gpu
def test_campaign_under_nccl(shardrun: Runner, faults: Faults) -> None:
    assert run_campaign(shardrun, faults, range(8), rows_for(shardrun), nccl=True)["unfinished"] > 0
