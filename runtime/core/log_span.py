"""When a log begins and ends, though some of its clocks are wrong."""

import numpy as np

from .arrays import Bools, Floats, Ints

_FLEET_SILENCE_S, _DAY_S = 1800, 86_400
_ERAS_APART_S = 300 * _DAY_S
_LONE_ROWS, _FEW_ROWS, _SMALL_SHARE = 2, 10, 0.01


def spells_of(times: Floats, cabs: Ints) -> Floats:
    """Each stretch with no long silence: its first and last time, rows, and least and most cab."""
    return _joined(np.array([times, times, np.ones(len(times)), cabs, cabs]), _FLEET_SILENCE_S)


def believed_span(spells: Floats, has_flag: bool) -> tuple[float, float]:
    """The first and the last time that no wrong clock wrote."""
    first_s, last_s, rows, least_cab, most_cab = _joined(spells, _ERAS_APART_S)
    main, is_one_cab = rows.argmax(), least_cab == most_cab
    is_slight = (rows <= max(_FEW_ROWS, _SMALL_SHARE * rows[main])) | (
        is_one_cab & ~is_one_cab[main]
    )
    is_real = ~is_slight | (2 * rows > rows[main])
    begin_s, end_s = first_s[is_real][0], last_s[is_real][-1]

    # A fleet's meters are never all silent for long. One cab may be, and so may a log of trips.
    silence_s = _FLEET_SILENCE_S if has_flag and least_cab.min() < most_cab.max() else _DAY_S
    _, last_s, rows, _, _ = _joined(spells[:, spells[0] <= end_s], silence_s)
    return float(begin_s), float(last_s[(rows > _LONE_ROWS) | (2 * rows >= rows.max())][-1])


def moment_of_export(last_s: Floats, is_hired: Bools, earliest_s: float, gap_s: float) -> float:
    """The end, from each cab's last row. Cabs that are heard after it have fast clocks.

    Trips do not fall silent together, unless the log ends there.
    """
    trips_s, last_s = np.sort(last_s[is_hired]), np.sort(last_s)
    together = trips_s.searchsorted(trips_s, "right") - trips_s.searchsorted(trips_s - gap_s)
    later = len(last_s) - last_s.searchsorted(trips_s + gap_s, "right")
    votes = together * ((later > 0) & (together > later) & (trips_s + gap_s >= earliest_s))
    return float(last_s[-1 - later[votes.argmax()] if votes.any() else -1])


def _joined(spells: Floats, silence_s: float) -> Floats:
    spells = spells.take(spells[0].argsort(), axis=1)
    heard_s = np.append(-np.inf, np.maximum.accumulate(spells[1]))[:-1]
    starts = np.flatnonzero(spells[0] - heard_s > silence_s)
    sums = (np.minimum, np.maximum, np.add, np.minimum, np.maximum)
    return np.array([f.reduceat(row, starts) for f, row in zip(sums, spells, strict=True)])
