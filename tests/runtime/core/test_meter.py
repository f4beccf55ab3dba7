"""Flags that flicker."""

import numpy as np
import pytest

from runtime.core.geo import KM_PER_DEGREE
from runtime.core.meter import flickers


def mended(flags, step_s, speeds_m_per_s, follows=None):
    hired = np.array([flag == "1" for flag in flags])
    legs_km = np.broadcast_to(speeds_m_per_s, len(flags) - 1) * step_s / 1000
    north = np.append(0, legs_km.cumsum()) / KM_PER_DEGREE
    points = np.column_stack([np.full(len(flags), 10.0), 50 + north])
    hired[flickers(np.arange(len(flags)) * float(step_s), points, hired, follows)] ^= True
    return "".join("01"[int(flag)] for flag in hired)


@pytest.mark.parametrize(
    ("flags", "step_s", "speeds", "expected"),
    [
        pytest.param("11011", 15, 8, "11111", id="nobody leaves a moving cab"),
        pytest.param("11011", 60, 8, "11111", id="nor between slow fixes"),
        pytest.param("11011", 2, 0, "11111", id="no time to change passengers"),
        pytest.param("11011", 15, 0, "11011", id="a change of passenger"),
        pytest.param("11011", 60, [8, 8, 0, 8], "11011", id="a change after a drive"),
        pytest.param("11011", 300, 8, "11011", id="time for a stop between fixes"),
        pytest.param("00100", 15, 8, "00000", id="too short for a ride"),
        pytest.param("00100", 300, 0, "00000", id="a ride that goes nowhere"),
        pytest.param("00100", 300, 8, "00100", id="a ride seen once"),
        pytest.param("110011", 15, 8, "110011", id="two fixes are believed"),
        pytest.param("1110", 15, 8, "1110", id="the latest fix is believed"),
        pytest.param("1101011", 15, 8, "1111111", id="chatter in a ride"),
        pytest.param("0010100", 15, 8, "0000000", id="chatter in a vacant cab"),
        pytest.param("11011", 15, np.nan, "11011", id="no position"),
    ],
)
def test_time_and_movement_tell_a_flicker_from_a_change(flags, step_s, speeds, expected):
    assert mended(flags, step_s, speeds) == expected


@pytest.mark.parametrize("first_of_next_cab", [2, 3])
def test_another_cabs_fixes_are_no_evidence(first_of_next_cab):
    assert mended("11011", 15, 8, np.arange(5) != first_of_next_cab) == "11011"
