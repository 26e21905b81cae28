"""`tilewright serve` and `tilewright worker`: the commands that run until they are stopped."""

from typing import Annotated, Literal

from typer import Option

from tilewright.service.cli import options

LogLevel = Annotated[
    Literal["debug", "info", "warning", "error"],
    Option(help="`debug` logs every request, not only failed ones."),
]


def serve(
    host: Annotated[
        str, Option(help="The address to listen on. Any but loopback needs tokens.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    db: options.Db = None,
    workers: Annotated[int, Option(min=1, max=256, help="HTTP processes, to use more cores.")] = 1,
    no_worker: Annotated[bool, Option("--no-worker", help="Start no simulator worker.")] = False,
    read_token: Annotated[str | None, Option(help="Lets a caller ask and read.")] = None,
    write_token: Annotated[str | None, Option(help="Also lets a caller sweep, revoke and prune.")] = None,
    log_level: LogLevel = "info",
    ops: options.Ops = None,
    include: options.Include = None,
) -> None:
    """Serve the API and the dashboard, with a simulator worker."""
    from tilewright.db.database import Database
    from tilewright.service import logs, server
    from tilewright.service.settings import Settings, tokens_for

    tokens = tokens_for(host, read_token, write_token)
    options.load_ops(ops, include)  # a mistake in one is told before any other process starts
    logs.configure(log_level)
    with Database(db) as database:  # migrated, or refused, before any other process starts
        settings = Settings(database.url, tokens, log_level, ops or [], include or [])
    server.run(settings, host, port, workers, simulator=not no_worker)


@options.with_ops
def worker(
    device: options.Device = "sim",
    db: options.Db = None,
    name: Annotated[str | None, Option(help="Stands for the host's name in the worker's id.")] = None,
    takeover_seconds: Annotated[
        float, Option(help="The silence after which another worker takes over this one's job.")
    ] = 15,
    share_device: options.ShareDevice = False,
    deadline: options.Deadline = 60,
    log_level: LogLevel = "info",
) -> None:
    """Run queued sweeps on one device."""
    from tilewright.db.database import Database
    from tilewright.service import logs
    from tilewright.tuning.worker import run_worker

    logs.configure(log_level)
    with Database(db) as database:
        run_worker(
            database,
            device,
            name=name,
            takeover_seconds=takeover_seconds,
            share_device=share_device,
            deadline_s=deadline,
        )
