"""Turns a recipe into the file rewrites that connect or disconnect a host, and carries them out."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from agentwatchd.connect import files, forwarder
from agentwatchd.connect.changes import Change, WriteFile, target
from agentwatchd.connect.files import Content, Rewrite
from agentwatchd.connect.ledger import Connection, Ledger, ledger_file, locked, parse_ledger
from agentwatchd.connect.recipe import Recipe, Site
from agentwatchd.connect.revision import Revision, revise_settings, revise_whole
from agentwatchd.errors import UserError
from agentwatchd.settings.files import connected_file


@dataclass
class Plan:
    state_dir: Path
    stored: Content | None
    """The ledger's file as it was read."""
    ledger: Ledger
    """The ledger as it will be."""
    rewrites: list[Rewrite] = field(default_factory=list)
    ours: set[Path] = field(default_factory=set)
    """The files among the rewrites that are wholly ours."""
    kept: list[str] = field(default_factory=list)
    tokens: set[str] = field(default_factory=set)
    """The host token, and any earlier one that the files may still hold."""


def connections(state_dir: Path) -> list[Connection]:
    return _start(state_dir).ledger.connections


def plan_connect(recipe: Recipe, site: Site) -> Plan:
    changes: list[Change] = [WriteFile(site.token_file, site.token, 0o600)]
    if recipe.uses_forwarder:
        script = forwarder.script(site.host, site.url, site.token_file)
        changes.append(WriteFile(site.forwarder, script, 0o700))
    changes += recipe.changes(site)
    _refuse_leaks(site, changes)
    details = json.loads(json.dumps(dict(recipe.details(site)), default=str))
    new = Connection(
        host=site.host,
        project=site.project,
        directory=site.directory,
        token=site.token,
        details=details,
        changes=changes,
    )

    plan = _start(site.state_dir)
    plan.tokens.add(site.token)
    known = plan.ledger.connections
    # Other connections take the new values too, or disconnecting this one would bring back an old port.
    latest = {target(change): change for change in changes}
    for other in known:
        other.changes = [latest.get(target(change), change) for change in other.changes]
    old = next((each for each in known if (each.host, each.project) == (site.host, site.project)), None)
    plan.ledger.connections = [new if each is old else each for each in known] if old else [*known, new]
    _revise(plan, site.host, [*changes, *(old.changes if old else [])])
    return plan


def plan_disconnect(state_dir: Path, host: str, scopes: Sequence[Path | None]) -> Plan:
    plan = _start(state_dir)
    leaving = [each for each in plan.ledger.connections if each.host == host and each.project in scopes]
    plan.ledger.connections = [each for each in plan.ledger.connections if each not in leaving]
    _revise(plan, host, [change for each in leaving for change in each.changes])
    return plan


def carry_out(state_dir: Path, make_plan: Callable[[], Plan]) -> None:
    """Plans afresh under the lock, as a host may have rewritten its settings while the user read the diff."""
    with locked(state_dir):
        plan = make_plan()
        ledger = plan.ledger
        made = {*ledger.directories}
        made.update(*(files.missing_directories(each.file) for each in plan.rewrites if each.after))
        in_use = {parent for file in ledger.files for parent in file.resolve().parents}
        ledger.directories = sorted(made & in_use)
        stored = Content(ledger.model_dump_json(indent=1), 0o600) if ledger.connections else None
        record = Rewrite(ledger_file(state_dir), plan.stored, stored)
        # After a crash half way, the ledger must know of everything that may be in place.
        if len(ledger.connections) < len(connections(state_dir)):
            files.rewrite_all([*reversed(plan.rewrites), record])
        else:
            files.rewrite_all([record, *plan.rewrites])
        files.remove_empty(made - in_use)


def _start(state_dir: Path) -> Plan:
    file = ledger_file(state_dir)
    stored = files.read(file)
    ledger = parse_ledger(file, stored)
    return Plan(state_dir, stored, ledger, tokens={each.token for each in ledger.connections})


def _refuse_leaks(site: Site, changes: Iterable[Change]) -> None:
    for file in {change.file for change in changes if site.token in repr(change)}:
        if not file.is_relative_to(site.state_dir) and site.would_commit(file):
            raise UserError(
                f"{file} needs the host token but could be committed, so nothing was changed;"
                " have git ignore it (and stop tracking it), then try again"
            )


def _marker(plan: Plan, host: str) -> WriteFile | None:
    """The file that tells the daemon that a host is connected."""
    scopes = [each for each in plan.ledger.connections if each.host == host]
    if not scopes:
        return None
    everywhere = next((each for each in scopes if each.project is None), None)
    projects = [str(each.project) for each in scopes]
    details = everywhere.details if everywhere else {**scopes[-1].details, "projects": projects}
    return WriteFile(connected_file(plan.state_dir, host), json.dumps(details) + "\n", 0o600)


def _revise(plan: Plan, host: str, touched: Iterable[Change]) -> None:
    """Bring the touched files in line with what all of the ledger's connections want of them."""
    wanted = {target(change): change for each in plan.ledger.connections for change in each.changes}
    if marker := _marker(plan, host):
        wanted[target(marker)] = marker
    for file in dict.fromkeys([*(change.file for change in touched), connected_file(plan.state_dir, host)]):
        current, record = files.read(file), plan.ledger.files.pop(file, None)
        changes = [change for change in wanted.values() if change.file == file]
        whole = next((change for change in changes if isinstance(change, WriteFile)), None)
        if whole or (record and record.whole):
            plan.ours.add(file)
            if file.is_relative_to(plan.state_dir):  # Nothing here is the user's, to restore or to keep.
                revision = revise_whole(file, None, None, whole) if whole else Revision(None)
            else:
                revision = revise_whole(file, current, record, whole)
        else:
            edits = [change for change in changes if not isinstance(change, WriteFile)]
            revision = revise_settings(file, current, record, edits, plan.tokens)
        if revision.record:
            plan.ledger.files[file] = revision.record
        if revision.content != current:
            plan.rewrites.append(Rewrite(file, current, revision.content))
        plan.kept += revision.kept
