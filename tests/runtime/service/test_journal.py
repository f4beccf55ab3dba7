"""The state file's format and its checkpoints, in this process, where a restart costs little."""

import asyncio
import json
import random
import shutil
import sqlite3
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

pytest.importorskip("fastapi")

from runtime import Fleet, InputError
from runtime.predictor import model_of
from runtime.service import intake as intake_module
from runtime.service.intake import Intake
from runtime.service.journal import Journal

from ...helpers import ROOT
from .sidecar import START, event, fix, until


def sample(version, state):
    folder = ROOT / "reference" / f"state-{version}"
    shutil.copy(folder / "fleet.db", state)
    return json.loads((folder / "cabs.json").read_text())


def opened(predictor, state):
    return closing(Intake(predictor, state, 300))


def take(intake, *events):
    return asyncio.run(intake.take(events))


def as_if_killed(state):
    """A copy of the files as they are now."""
    (folder := state.parent / "killed").mkdir()
    for path in state.parent.glob(f"{state.name}*"):
        shutil.copy(path, folder)
    return folder / state.name


def contents(predictor, state):
    with closing(Journal(state, model_of(predictor).spec)) as journal:
        return journal.read()


@pytest.fixture
def state(tmp_path):
    return tmp_path / "fleet.db"


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_opens_whole_and_then_again(state, porto, version, monkeypatch):
    expected = sample(version, state)
    now, keys = expected["now"], expected["cabs"][0]
    monkeypatch.setattr(time, "time", lambda: now)
    for _ in range(2):
        with opened(porto, state) as intake:
            cabs = [{key: getattr(cab, key) for key in keys} for cab in intake.fleet.cabs(now=now)]
            assert cabs == expected["cabs"]
            assert intake.fleet.stats(now=now).events_taken == expected["events_taken"]


def test_the_first_formats_log_is_taken_in_after_a_kill(state, porto):
    expected = sample(1, state)
    with closing(sqlite3.connect(state, isolation_level=None)) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        events = json.dumps([fix("in the log")]).encode()
        database.execute("INSERT INTO batches (events) VALUES (?)", [events])
        killed = as_if_killed(state)
    assert b"in the log" not in killed.read_bytes()
    with opened(porto, killed) as intake:
        assert len(intake.fleet.states(now=expected["now"])) == len(expected["cabs"]) + 1
    assert not list(killed.parent.glob("*-wal"))


def test_the_first_formats_snapshot_alone_tells_its_city(state, tiny):
    sample(1, state)
    with closing(sqlite3.connect(state, isolation_level=None)) as database:
        database.execute("DELETE FROM batches")
    with pytest.raises(InputError, match="another city's"):
        Intake(tiny, state, 300)


def test_a_file_that_never_took_an_event_is_any_citys(state, porto, tiny):
    Intake(porto, state, 300).close()
    with opened(tiny, state) as intake:
        take(intake, event("available", "7"))
    with pytest.raises(InputError, match=r"another city's, at 50\.00 N"):
        Intake(porto, state, 300)


def test_no_flipped_bit_or_lost_end_changes_what_is_read(state, porto):
    sample(2, state)
    whole, expected, chance = state.read_bytes(), contents(porto, state), random.Random(0)
    page_heads = [page + at for page in range(0, len(whole), 4096) for at in range(12)]
    copies = [whole[:size] for size in range(2048, len(whole), 2048)]
    for place in [*range(12, 112), *page_heads, *chance.sample(range(len(whole)), 500)]:
        copies.append(copy := bytearray(whole))
        copy[place] ^= 1 << chance.randrange(8)
    complaints = []
    for copy in copies:
        state.write_bytes(copy)
        try:
            assert contents(porto, state) == expected
        except InputError as error:
            complaints.append(str(error))
    for words in "snapshot is lost", "events since", "none of it can be trusted":
        assert [text for text in complaints if words in text]


def test_a_lost_last_batch_is_missed(state, porto):
    sample(2, state)
    with closing(sqlite3.connect(state, isolation_level=None)) as database:
        database.execute("DELETE FROM batches WHERE number = (SELECT max(number) FROM batches)")
    with pytest.raises(InputError, match=r"damaged: 2 of the \d+ events since 2014-08-14 1"):
        Intake(porto, state, 300)


def test_posts_share_a_commit_and_keep_their_own_times(state, porto, monkeypatch):
    async def post_at_once(intake):
        return await asyncio.gather(*(intake.take([fix(cab)]) for cab in range(50)))

    def append_once_all_are_posted(journal, batches, events):
        until(lambda: next(reversed(stamps)) == START + 49)
        commits.append(len(batches))
        append(journal, batches, events)

    def clock():
        stamps.append(START + len(stamps))
        return stamps[-1]

    commits, stamps, append = [], [], Journal.append
    with opened(porto, state) as intake, monkeypatch.context() as patch:
        patch.setattr(Journal, "append", append_once_all_are_posted)
        patch.setattr(intake_module, "time", Mock(wraps=time, time=clock))
        assert asyncio.run(post_at_once(intake)) == [{"accepted": 1, "refused": []}] * 50
        _, batches = contents(porto, as_if_killed(state))
    assert len(commits) <= 3
    assert [(at, json.loads(events)) for at, events in batches] == [
        (START + cab, [fix(cab)]) for cab in range(50)
    ]


def test_what_the_fleet_does_not_hold_soon_leaves_the_file_with_no_further_event(
    state, porto, monkeypatch
):
    def is_on_disk():
        return any(b"caller-987" in path.read_bytes() for path in state.parent.glob("fleet.db*"))

    refused = event("trip_started", " ", caller_id="caller-987")
    with opened(porto, state) as intake:
        take(intake, *[refused] * 500)
        assert is_on_disk()
    assert not is_on_disk()

    monkeypatch.setattr(intake_module, "CHECKPOINT_EVERY_S", 0.2)
    with opened(porto, state) as intake:
        take(intake, *[refused] * 500)
        until(lambda: not is_on_disk())


def test_a_fault_in_one_event_stops_neither_its_batch_nor_the_next_start(state, porto, monkeypatch):
    monkeypatch.setattr(Fleet, "available", lambda *_, **__: 1 / 0)
    with opened(porto, state) as intake:
        receipt = take(intake, event("available", "7"), fix("9"))
        assert (receipt["accepted"], receipt["refused"][0]["index"]) == (1, 0)
        killed = as_if_killed(state)
    with opened(porto, killed) as again:
        assert list(again.fleet.states(now=START)) == ["9"]
