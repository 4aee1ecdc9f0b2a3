"""How far a run of linking has come. It is in the database, so that any replica can say."""

from typing import Any

from sqlalchemy import select, update

from trispectra.domain.errors import ConflictError, NotFoundError
from trispectra.domain.links import LinkRun, Step
from trispectra.domain.times import now
from trispectra.storage.statements import Adding
from trispectra.storage.tables import link_runs
from trispectra.storage.transaction import Transaction

BEAT_SECONDS, _SILENT_SECONDS = 5, 30
_ADD = Adding(link_runs, "id")


def begin(tx: Transaction, step: Step) -> LinkRun:
    last = tx.db.execute(select(link_runs).order_by(link_runs.c.id.desc()).limit(1)).first()
    if last and _as_run(last).state == "running":
        raise ConflictError(f"linking is under way, as run {last.id}; wait for it to end")
    run_id = _ADD.one(tx.db, {"alive_at": now(), "report": ""})
    save(tx, run := LinkRun(id=run_id, step=step))
    return run


def save(tx: Transaction, run: LinkRun) -> None:
    values = {"alive_at": now(), "report": run.model_dump_json()}
    tx.db.execute(update(link_runs).filter_by(id=run.id).values(values))


def get(tx: Transaction, run_id: int) -> LinkRun:
    if (row := tx.db.execute(select(link_runs).filter_by(id=run_id)).first()) is None:
        raise NotFoundError(f"id: the gallery holds no run {run_id}")
    return _as_run(row)


def _as_run(row: Any) -> LinkRun:
    run = LinkRun.model_validate_json(row.report)
    if run.state == "running" and now() - row.alive_at > _SILENT_SECONDS * 1e6:
        run.state, run.detail = "failed", "the service stopped while it was linking; link again"
    return run
