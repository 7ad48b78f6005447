"""Turns a recipe into the file rewrites that connect or disconnect a host, and carries them out."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agentwatchd.connect import files, forwarder
from agentwatchd.connect.changes import Change, WriteFile, target
from agentwatchd.connect.files import Content, Rewrite
from agentwatchd.connect.ledger import Connection, Ledger, ledger_file, locked, parse_ledger
from agentwatchd.connect.recipe import Recipe, Site
from agentwatchd.connect.revision import Revision, revise_settings, revise_whole
from agentwatchd.connect.strays import find_strays, record_strays, unclaimed_settings
from agentwatchd.connect.worktrees import other_worktrees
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
    unclaimed: list[str] = field(default_factory=list)
    """Settings that stay because, with the ledger gone, they may be the user's own."""
    tokens: set[str] = field(default_factory=set)
    """The host token, and any earlier one that the files may still hold."""


def connections(state_dir: Path) -> list[Connection]:
    return _start(state_dir).ledger.connections


def plan_connect(recipe: Recipe, site: Site, worktrees: Sequence[Path] | None = None) -> Plan:
    """`worktrees` are the project's other directories; by default, those that git lists now."""
    worktrees = other_worktrees(site) if worktrees is None else worktrees
    changes = _changes(recipe, site, worktrees)
    _refuse_leaks(site, changes)
    details = json.loads(json.dumps(dict(recipe.details(site)), default=str))
    new = Connection(
        host=site.host,
        project=site.project,
        worktrees=list(worktrees),
        directory=site.directory,
        token=site.token,
        details=details,
        changes=changes,
    )

    plan = _start(site.state_dir)
    plan.tokens.add(site.token)
    known = plan.ledger.connections
    old = next(
        (each for each in known if each.host == site.host and each.project in (site.project, *worktrees)),
        None,
    )
    if old is None:
        record_strays(plan.ledger, find_strays(site, plan.ledger, changes))
    # Other connections take the new values too, or disconnecting this one would bring back an old port.
    latest = {target(change): change for change in changes}
    for other in known:
        other.changes = [latest.get(target(change), change) for change in other.changes]
    plan.ledger.connections = [new if each is old else each for each in known] if old else [*known, new]
    _revise(plan, site.host, [*changes, *(old.changes if old else [])])
    return plan


def plan_disconnect(recipe: Recipe, sites: Sequence[Site]) -> Plan:
    """For one host. In a scope that the ledger does not know, it takes out what is recognizably ours."""
    plan = _start(sites[0].state_dir)
    ledger, host = plan.ledger, sites[0].host
    leaving: list[Connection] = []
    touched: list[Change] = []
    for site in sites:
        if known := [each for each in ledger.connections if each.host == host and each.is_for(site.project)]:
            leaving += known
            touched += [change for each in known for change in each.changes]
            continue
        wanted = _changes(recipe, site, other_worktrees(site))
        strays = [stray for stray in find_strays(site, ledger, wanted) if stray not in touched]
        record_strays(ledger, strays)
        plan.unclaimed += unclaimed_settings(strays, wanted)
        touched += strays
    ledger.connections = [each for each in ledger.connections if each not in leaving]
    _revise(plan, host, touched)
    return plan


def _changes(recipe: Recipe, site: Site, worktrees: Sequence[Path]) -> list[Change]:
    changes: list[Change] = [WriteFile(site.token_file, site.token, 0o600)]
    if recipe.uses_forwarder:
        script = forwarder.script(site.host, site.url, site.token_file)
        changes.append(WriteFile(site.forwarder, script, 0o700))
    for project in (site.project, *worktrees):
        changes += recipe.changes(replace(site, project=project))
    return list({target(change): change for change in changes}.values())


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
    projects = [str(project) for each in scopes for project in (each.project, *each.worktrees)]
    details = everywhere.details if everywhere else {**scopes[-1].details, "projects": projects}
    return WriteFile(connected_file(plan.state_dir, host), json.dumps(details) + "\n", 0o600)


def _revise(plan: Plan, host: str, touched: Iterable[Change]) -> None:
    """Bring the touched files in line with what all of the ledger's connections want of them."""
    wanted = {target(change): change for each in plan.ledger.connections for change in each.changes}
    if marker := _marker(plan, host):
        wanted[target(marker)] = marker
    marker_file = connected_file(plan.state_dir, host)
    for file in dict.fromkeys([*(change.file for change in touched), marker_file]):
        current, record = files.read(file), plan.ledger.files.pop(file, None)
        changes = [change for change in wanted.values() if change.file == file]
        whole = next((change for change in changes if isinstance(change, WriteFile)), None)
        if whole or (record and record.whole) or file == marker_file:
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
