"""The `serve` command."""

import logging
import os
import signal
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import click

from ..commands import cli
from ..core.errors import DropoffError, InputError, ModelError
from ..engine.same_city import place_text
from ..osrm import Osrm
from ..predictor import BUNDLED_MODEL, Predictor, model_of

_LEAST_TOKEN_CHARACTERS = 16
_ARCHIVE_DAYS = 90

log = logging.getLogger(__name__)


@click.command()
@click.option(
    "--model",
    type=cli.FILE,
    default=BUNDLED_MODEL,
    help="SIGHUP reads it again.  [default: the Porto model]",
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Beyond loopback, a token is needed."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 picks one."
)
@click.option(
    "--state",
    type=cli.FILE,
    help="Keep the fleet here.  [default: a file for the port, in the user's state folder]",
)
@click.option("--no-state", is_flag=True, help="Keep nothing, as with --demo or --port 0.")
@click.option(
    "--archive", "archive_folder", type=cli.FOLDER, help="Write finished trips here, to train on."
)
@click.option(
    "--archive-days",
    type=cli.POSITIVE,
    help=f"Delete its files so long after they are written.  [default: {_ARCHIVE_DAYS}]",
)
@click.option("--archive-callers", is_flag=True, help="Write caller ids there too.")
@click.option("--shadow", type=cli.FILE, help="Score this model beside the one that serves.")
@click.option(
    "--stale-after-s",
    type=click.FloatRange(0, 3600, min_open=True),
    default=300.0,
    show_default=True,
    help="Give no job to a cab after so long a silence.",
)
@click.option("--zones", "zones_file", type=cli.FILE, help="GeoJSON zones, for supply and the map.")
@click.option("--stands", "stands_file", type=cli.FILE, help="Where cabs may wait: CSV or GeoJSON.")
@click.option("--osrm", metavar="URL", help="Take road times from this OSRM server.")
@click.option(
    "--osrm-timeout-s",
    type=cli.POSITIVE,
    default=2.0,
    show_default=True,
    help="Use the model's own times if OSRM takes longer for one answer.",
)
@click.option(
    "--traccar-meter", metavar="ATTRIBUTE", help="Traccar's attribute that is true while hired."
)
@click.option(
    "--traccar-id",
    type=click.Choice(["uniqueId", "name"]),
    default="uniqueId",
    show_default=True,
    help="Which field of a Traccar device is the taxi id.",
)
@click.option("--tiles", metavar="URL", help="A base map, as https://HOST/{z}/{x}/{y}.png.")
@click.option("--tiles-credit", metavar="TEXT", help="The credit that its provider asks for.")
@click.option("--demo", is_flag=True, help="Drive a simulated fleet and its jobs.")
def main(
    model: Path,
    host: str,
    port: int,
    state: Path | None,
    no_state: bool,
    archive_folder: Path | None,
    archive_days: float | None,
    archive_callers: bool,
    shadow: Path | None,
    stale_after_s: float,
    zones_file: Path | None,
    stands_file: Path | None,
    osrm: str | None,
    osrm_timeout_s: float,
    traccar_meter: str | None,
    traccar_id: str,
    tiles: str | None,
    tiles_credit: str | None,
    demo: bool,
) -> None:
    """Serve predictions, rankings and plans for a live fleet over HTTP.

    If DROPOFF_TOKEN is set, requests must send it as a bearer token.
    """
    hangups: SimpleQueue[int] = SimpleQueue()  # One that comes during start-up waits here.
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda number, _: hangups.put(number))

    # Imported here, so that --help works without the extra and its absence is one line.
    from platformdirs import user_state_path

    from ..commands.stands import read_stands
    from ..dispatch.advice import checked_stands
    from ..dispatch.zones import Zones
    from . import server
    from .app import application
    from .archive import Archive
    from .demo import Town, running
    from .intake import Intake
    from .map import MapOptions
    from .roads import Roads
    from .sidecar import Sidecar, planning_fault
    from .traccar import Traccar

    token, map_options = _token(), MapOptions(tiles, tiles_credit, demo)
    if demo and state:
        raise InputError("--demo would put made-up cabs into the --state file: drop one of them")
    if demo and archive_folder:
        raise InputError("--demo would put made-up trips into the --archive: drop one of them")
    if (archive_days or archive_callers) and not archive_folder:
        raise InputError("--archive-days and --archive-callers need --archive")
    if no_state and state:
        raise InputError("--no-state and --state contradict each other: drop one of them")
    if port and not (state or no_state or demo):
        state = user_state_path("dropoff", appauthor=False) / f"fleet-{port}.db"
    if state and archive_folder and archive_folder.resolve() in state.resolve().parents:
        raise InputError("training reads every file in the --archive: keep the --state elsewhere")
    roads = Roads(Osrm(osrm, timeout_s=osrm_timeout_s) if osrm else None)
    with server.listen(host, port, has_token=bool(token)) as listener, ExitStack() as stack:
        predictor = Predictor(model)
        town = Town(predictor) if demo else None
        outlines = zones_file or (town and town.districts())
        zones = Zones(outlines) if outlines else None
        if zones:
            predictor.forecast([]).probability_in(zones)  # Fail now, not at the first request.
        stands = read_stands(stands_file) if stands_file else town.stands() if town else None
        if stands:
            checked_stands(stands, predictor.info.area)
        server.start_log()
        log.info("serving %s", _describe(predictor, model))
        archive, days = None, archive_days or _ARCHIVE_DAYS
        if archive_folder:
            archive = Archive(archive_folder, predictor.info.timezone, days, archive_callers)
            stack.callback(archive.close)
            log.info("keeping finished trips in %s for %g days", archive_folder.absolute(), days)
        intake = Intake(predictor, state, stale_after_s, roads.for_arrivals, bool(archive))
        stack.callback(intake.close)
        if state:
            log.info("keeping the fleet in %s", state.absolute())
        else:
            log.info("nothing is kept: a restart loses the fleet")
        if fault := planning_fault(predictor):
            log.warning("there will be no plans: %s", fault)
        traccar = Traccar(traccar_id, traccar_meter)
        sidecar = Sidecar(model, predictor, intake, zones, stands, roads, traccar, archive)
        if shadow:
            try:
                sidecar.take_shadow(shadow)
            except ModelError as error:
                raise InputError(f"--shadow {shadow} could not take over: {error}") from None
        app = application(sidecar, token, map_options)
        if archive:
            stack.enter_context(archive.following(intake.fleet))
        if town:
            stack.enter_context(running(server.url_of(listener), token, town))
        server.serve(app, listener, hangups, sidecar.reload)
    if archive and archive.has_failed and not state:
        raise DropoffError("trips that the archive could not take are lost, as there is no state")
    log.info("stopped")


def _describe(predictor: Predictor, path: Path) -> str:
    source = "the bundled one of Porto" if path == BUNDLED_MODEL else f"from {path}"
    place = place_text(model_of(predictor).spec.origin)
    info = predictor.info
    return f"the model {info.id}, {source}: for the city at {place}, time zone {info.timezone}"


def _token() -> str | None:
    if "DROPOFF_TOKEN" not in os.environ:
        return None
    token = os.environ["DROPOFF_TOKEN"].strip()
    if len(token) < _LEAST_TOKEN_CHARACTERS:
        raise InputError(
            f"DROPOFF_TOKEN needs at least {_LEAST_TOKEN_CHARACTERS} characters: make one with "
            "`openssl rand -hex 32`, or unset it to let in any program on this host"
        )
    if not (token.isascii() and token.isprintable()):
        raise InputError("DROPOFF_TOKEN must be printable ASCII, or clients could not send it")
    return token
