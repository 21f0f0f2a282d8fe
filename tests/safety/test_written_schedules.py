"""Races that once broke a promise, step by step. Each is also played without its safeguard."""

from collections import defaultdict

import pytest

from reaper.deleter import hiding, recovery
from reaper.markers.notice import LAPSE_SECONDS
from reaper.scanner.tally import Tally
from tests.safety.simulation.schedule import Broken
from tests.safety.simulation.script import (
    HIDES_THE_RUN,
    LOOKS_FOR_ITS_PIN,
    READS_A_NOTICE,
    RUN,
    WRITES_A_NOTICE,
    WRITES_ITS_PIN,
    written_schedule,
)
from tests.support.runs import DAY


def test_notice_read_while_it_was_live_is_not_removed_after_a_stall():
    with written_schedule(like_disk=True) as script:
        owner = script.cast(script.actors.sweeper)
        other = script.cast(script.actors.sweeper, clock_ahead=DAY)
        script.stall_once(owner, WRITES_A_NOTICE)
        script.stall_once(other, READS_A_NOTICE)  # it says `checking`, and looks a day old
        script.stall_once(owner, HIDES_THE_RUN)  # it now says `deleting`
        script.crash(owner)
        script.wait(LAPSE_SECONDS + 60)
        script.finish(other)
    assert script.referee.is_gone(RUN)


def test_rename_that_took_effect_but_was_refused_when_sent_again_leaves_nothing_hidden():
    with written_schedule(like_disk=True) as script:
        sweeper = script.cast(script.actors.sweeper)
        pinner = script.cast(script.actors.plain_pinner, RUN)
        script.stall_once(pinner, LOOKS_FOR_ITS_PIN)
        script.stall_once(sweeper, HIDES_THE_RUN)
        script.lose_reply(sweeper)
        script.stall_once(pinner, WRITES_ITS_PIN)  # which makes the run's directory anew
        script.stall_once(sweeper, HIDES_THE_RUN)  # refused, since the hidden name is taken
        script.finish(sweeper)
    assert script.referee.is_gone(RUN)


def test_judging_a_lapse_as_of_now_is_caught(monkeypatch):
    def has_lapsed(store, written, listed):
        return store.clock.now() - written >= LAPSE_SECONDS

    monkeypatch.setattr(recovery, "_had_lapsed", has_lapsed)
    with pytest.raises(Broken, match="left under a hidden name"):
        test_notice_read_while_it_was_live_is_not_removed_after_a_stall()


def test_believing_a_refused_rename_is_caught(monkeypatch):
    async def find_nothing(store, keys):
        return defaultdict(Tally)

    monkeypatch.setattr(hiding, "count", find_nothing)
    with pytest.raises(Broken, match="left under a hidden name"):
        test_rename_that_took_effect_but_was_refused_when_sent_again_leaves_nothing_hidden()
