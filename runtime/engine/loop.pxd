# The C types of loop.py.

cimport cython
from libc.stdint cimport int64_t

cdef double _LATEST_S, _WILD_GAP_S, _STEP_TOLERANCE, _JUMP_ALLOWANCE_KM, _MAX_SPEED_KM_PER_S
cdef double _QUARTER_HOUR_S, _NAN
cdef double _LEAP_KM, _QUICKEST_S_PER_KM, _PLAIN_RADIUS_KM, _OUTSIDE_RADIUS, _TOWN_KM, _NEAR_KM
cdef Py_ssize_t _LOW, _MEDIAN, _HIGH, _MAX_FIXES


@cython.final
cdef class Box:
    cdef double west, south, east, north

    cdef inline bint holds(self, double longitude, double latitude) noexcept


@cython.final
cdef class Trace:
    cdef readonly object area
    cdef public Py_ssize_t count
    cdef readonly bint is_timed
    cdef readonly double interval_s, start_s, end_longitude, end_latitude, longitude, latitude
    cdef double[::1] longitudes, latitudes, times
    cdef unsigned char[::1] _is_kept
    cdef object _table
    cdef Py_ssize_t _room
    cdef bint _has_jumps
    cdef Box _town, _globe, _reach
    cdef double _km_east, _km_north

    cpdef void read(self, trip)

    @cython.locals(fix=Py_ssize_t)
    cpdef void copy(
        self, const double[::1] points, const double[::1] times, Py_ssize_t first, Py_ssize_t count
    )

    @cython.locals(
        fix=Py_ssize_t, unknown=Py_ssize_t, is_sorted=bint, before_s=double, time_s=double,
        first_s=double,
    )
    cpdef void put_in_order(self)

    @cython.locals(fix=Py_ssize_t, in_town=Py_ssize_t, on_globe=Py_ssize_t, is_lost=bint)
    cpdef void screen(self)

    @cython.locals(is_unknown=bint, is_swapped=bint)
    cpdef void check_destination(self, double longitude, double latitude)

    @cython.locals(fix=Py_ssize_t)
    cpdef void drop_wild_places(self)

    @cython.locals(
        fix=Py_ssize_t, kept=Py_ssize_t, steps=Py_ssize_t, was_reached=bint, drives_on=bint,
        is_kept=bint,
    )
    cpdef void drop_jumps(self)

    @cython.locals(
        fix=Py_ssize_t, first=Py_ssize_t, in_town=Py_ssize_t, best_first=Py_ssize_t,
        best_last=Py_ssize_t, most=Py_ssize_t, earlier=Py_ssize_t, later=Py_ssize_t,
    )
    cpdef void drop_leaps(self)

    @cython.locals(fix=Py_ssize_t, last=Py_ssize_t, first_s=double, guess=double, share=double)
    cpdef void locate(self, double time_s)

    cpdef fixes(self)

    @cython.locals(last=Py_ssize_t)
    cpdef tuple last_fix(self)

    cdef void _make_room(self, Py_ssize_t count)

    cdef void _begin(self, Py_ssize_t count)

    @cython.locals(fix=Py_ssize_t)
    cdef void _read_points(self, points)

    @cython.locals(fix=Py_ssize_t, is_plain=bint)
    cdef void _read_times(self, times)

    @cython.locals(
        fix=Py_ssize_t, first=Py_ssize_t, stop=Py_ssize_t, count=Py_ssize_t,
        best_first=Py_ssize_t, best_count=Py_ssize_t, off_s=double, best_off_s=double, is_tied=bint,
    )
    cdef void _drop_wild_times(self)

    cdef inline bint _can_drive(self, Py_ssize_t earlier, Py_ssize_t later)

    @cython.locals(
        east_km=double, north_km=double, seconds=double, reach_km=double, apart_km2=double
    )
    cdef inline bint _is_within(self, double allowance_km, Py_ssize_t earlier, Py_ssize_t later)

    @cython.locals(fix=Py_ssize_t)
    cdef Py_ssize_t _first_in_town(self)

    @cython.locals(fix=Py_ssize_t, kept=Py_ssize_t)
    cdef void _close_up(self)


@cython.final
cdef class Columns:
    cdef object _problems
    cdef const double[::1] _points, _times, _start_times, _destinations
    cdef const int64_t[::1] _starts, _lengths

    cpdef void read(self, Py_ssize_t row, Trace trace)


@cython.final
cdef class Batch:
    cdef readonly dict tensors, problems
    cdef public object run, clusters
    cdef list _known
    cdef object _model, _table
    cdef Py_ssize_t _size
    cdef Trace _trace
    cdef object _zone
    cdef dict _calendars, _notes
    cdef list _dates, _labels
    cdef bint _has_uncertainty
    cdef double _origin_east, _origin_north, _km_east, _km_north, _seen_km
    cdef const double[::1] _fractions
    cdef const int64_t[::1] _offsets
    cdef float[:, ::1] _window_km, _elapsed_s, _last_km, _destination_km
    cdef float[:, ::1] _point_km, _radius_km, _remaining_s, _ride_terms, _probabilities, _own_place
    cdef int64_t[:, ::1] _ids
    cdef double[:, ::1] _numbers

    @cython.locals(field=Py_ssize_t, number=double, fields=list)
    cpdef predict(self, trip)

    @cython.locals(first=Py_ssize_t, total=Py_ssize_t, count=Py_ssize_t, parts=list)
    cpdef predict_many(self, trips, dict kept)

    cdef void _predict(self, trips, Py_ssize_t first, Py_ssize_t count)

    @cython.locals(east_km=double, north_km=double, chance=double)
    cdef void _write_own_place(self, Py_ssize_t row)

    @cython.locals(
        clusters='const float[:, ::1]', cluster=Py_ssize_t, width_km=double, east=double,
        north=double, chance=double,
    )
    cdef double _chance_near(self, Py_ssize_t row, double east_km, double north_km)

    @cython.locals(row=Py_ssize_t)
    cdef void _keep(self, dict kept, Py_ssize_t first, Py_ssize_t count)

    @cython.locals(row=Py_ssize_t, column=Py_ssize_t, trace=Trace, columns=Columns, labels=list)
    cpdef void fill(self, trips, Py_ssize_t first, Py_ssize_t count)

    @cython.locals(row=Py_ssize_t, latitude=double, longitude=double, radius_km=double)
    cdef void _write_answers(self, Py_ssize_t count)

    @cython.locals(
        trace=Trace, first_s=double, last_s=double, intervals=double, steps=int64_t, step=int64_t,
        slot=Py_ssize_t, column=Py_ssize_t, field=Py_ssize_t, local=tuple,
    )
    cdef void _write_trace(self, Py_ssize_t row)

    @cython.locals(quarters=double, quarter=int64_t)
    cdef tuple _calendar(self, double time_s)

    cdef inline void _place(
        self, float[:, ::1] km, Py_ssize_t row, Py_ssize_t column, double longitude, double latitude
    )

    @cython.locals(
        east_km=double, north_km=double, away_km2=double, reach_km=double, share=double,
        moved_km=double, most_km=double,
    )
    cdef void _bring_within_reach(self, Py_ssize_t row)

    @cython.locals(
        clusters='const float[:, ::1]', cluster=Py_ssize_t, east_km=double, north_km=double,
        point_east=double, point_north=double, spread_km=double, square_km2=double, total_km2=double,
    )
    cdef double _mean_square_km2(self, Py_ssize_t row)

    @cython.locals(
        east_km=double, north_km=double, median_s=double, scale=double, away_km=double,
        term=Py_ssize_t, level=Py_ssize_t,
    )
    cdef void _time_the_ride(self, Py_ssize_t row)


cpdef list listed(trips)


@cython.locals(at=Py_ssize_t)
cpdef tuple ride(terms, east_km, north_km, seen_km, maths)


@cython.locals(is_tidy=bint)
cdef int64_t _row_of(label, known)
