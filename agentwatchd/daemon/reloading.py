"""Reading the configuration again while the daemon runs. A bad file changes nothing."""

from operator import attrgetter
from pathlib import Path

import anyio
import structlog

from agentwatchd.config import load_settings
from agentwatchd.daemon import logs
from agentwatchd.daemon.ignoring import drop_ignored
from agentwatchd.daemon.lifecycle import Daemon
from agentwatchd.dispatch.notifiers import Notifier, notifiers
from agentwatchd.errors import UserError
from agentwatchd.journal.engine import Unavailable
from agentwatchd.settings import Settings
from agentwatchd.settings.tokens import read_secret

log = structlog.get_logger()

_FIXED = ("listen", "metrics_listen", "state_dir", "token_file", "host_token_file")
NEED_RESTART = (*_FIXED, "delivery.workers")


async def reload(daemon: Daemon, config: Path | None) -> str:
    """Returns the outcome in a few words. Whatever happens, the daemon goes on."""
    engine, old = daemon.engine, daemon.engine.settings
    try:
        wanted, channels = await anyio.to_thread.run_sync(_read, config, abandon_on_cancel=True)
        await engine.use_settings(new := _without_restart(wanted, old))
    except Exception as error:
        if engine.settings is old:  # Otherwise the commit failed after the swap, and the swap stands.
            return _failed(error, "the old configuration stays")
    logs.configure(new.log_level)
    if new.alerts != old.alerts:
        daemon.alerter.use(channels)
    try:
        await engine.transact(drop_ignored)
        await daemon.hosts.reload()
    except Exception as error:
        return _failed(error, "reloaded, except for the hosts")
    changed = [key for key in Settings.model_fields if getattr(new, key) != getattr(old, key)]
    log.info("reloaded", changed=changed)
    if waiting := [key for key in NEED_RESTART if attrgetter(key)(wanted) != attrgetter(key)(old)]:
        log.warning("restart_needed", settings=waiting)
        return f"reloaded, but a restart is needed for {', '.join(waiting)}"
    return "reloaded"


def _read(config: Path | None) -> tuple[Settings, dict[str, Notifier]]:
    """Everything that a file can get wrong is tried here, before any of it is used."""
    settings = load_settings(config)
    if password_file := settings.of_host("opencode").password_file:
        read_secret(password_file)
    return settings, notifiers(settings.alerts)


def _without_restart(wanted: Settings, old: Settings) -> Settings:
    delivery = wanted.delivery.model_copy(update={"workers": old.delivery.workers})
    return wanted.model_copy(update={key: getattr(old, key) for key in _FIXED} | {"delivery": delivery})


def _failed(error: Exception, outcome: str) -> str:
    expected = isinstance(error, UserError | Unavailable)
    cause = str(error) if expected else type(error).__name__
    log.error("reload_failed", outcome=outcome, cause=cause, exc_info=None if expected else error)
    return f"{outcome}: {cause}"
