"""Every threshold of the rules. `config/agentwatchd.toml` explains each."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from agentwatchd.core.model.names import is_within
from agentwatchd.core.model.spend import CostCap, TokenCap
from agentwatchd.core.model.times import DAY, HOUR, MINUTE, Duration
from agentwatchd.core.model.traits import HostTraits

Mode = Literal["active", "shadow", "auto"]


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # Activation
    settle: Duration = 2.0
    idle_grace: Duration = 90.0
    stale_after: Duration = 6 * MINUTE
    late_event_window: Duration = 5.0
    auto_observation: Duration = HOUR
    auto_evaluations: NonNegativeInt = 20
    auto_nudges_per_hour: float = Field(2.0, gt=0)
    auto_refused_share: float = Field(0.2, ge=0, le=1)

    # Keep going
    keep_going: bool = False
    keep_going_for: Duration = 12 * HOUR
    check: str | None = Field(None, min_length=1)
    check_timeout: Duration = 15 * MINUTE
    max_cost: CostCap | None = None
    max_tokens: TokenCap | None = None
    cap_warning: float = Field(0.8, gt=0, le=1)

    # Errors
    max_resume_wait: Duration = 30 * MINUTE
    reset_margin: Duration = MINUTE
    host_resume_wait: Duration = 3 * MINUTE

    # Reports
    working_lease: Duration = 15 * MINUTE
    blocked_lease: Duration = 30 * MINUTE
    min_lease: Duration = MINUTE
    max_lease: Duration = HOUR
    pickup_lease: Duration = 3 * MINUTE
    max_pickup_lease: Duration = 10 * MINUTE
    report_token_ttl: Duration = 15 * MINUTE

    # Holds
    nudge_after_question: bool = False
    rate_limit_wait: Duration = 15 * MINUTE
    max_rate_limit_wait: Duration = HOUR
    background_work: Duration = 30 * MINUTE
    attended: Duration = 10 * MINUTE
    opencode_quiet_window: Duration = 10 * MINUTE
    cooldown: Duration = 6 * MINUTE

    # Budgets
    nudges_per_fingerprint: PositiveInt = 4
    nudges_without_progress: PositiveInt = 8
    daily_limit: PositiveInt = 50
    daily_window: Duration = DAY
    nudge_items: PositiveInt = 10

    # The breaker
    storm_steps: PositiveInt = 30
    storm_window: Duration = 10.0
    empty_steps: PositiveInt = 10
    repeats: PositiveInt = 12
    repeat_history: PositiveInt = 30
    wait_call: Duration = 20.0
    run_gap: Duration = 10.0
    breaker_cooldown: Duration = MINUTE
    trip_window: Duration = HOUR
    trips_to_latch: PositiveInt = 3
    warn_share: float = Field(0.66, gt=0, le=1)
    idle_turns: PositiveInt = 20
    idle_turns_window: Duration = 10 * MINUTE
    toolless_steps: PositiveInt = 20

    # Escalation
    unanswered_after: Duration = 5 * MINUTE
    input_wait_after: Duration = 2 * MINUTE
    asked_after: Duration = 10 * MINUTE
    rate_limited_after: Duration = HOUR
    turn_hung_after: Duration = 10 * MINUTE
    tool_hung_after: Duration = 30 * MINUTE
    max_provider_wait: Duration = DAY
    feed_lost_after: Duration = 2 * MINUTE
    offline_after: Duration = 10 * MINUTE
    overdue_after: Duration = 3 * HOUR
    halt_failed_after: Duration = 10.0
    board_stuck_after: Duration = 6 * MINUTE
    abort_hung: bool = False
    provider_down_after: Duration = 30 * MINUTE
    same_failures: PositiveInt = 15
    compactions: PositiveInt = 5
    compaction_window: Duration = 10 * MINUTE
    subagents: PositiveInt = 40
    subagent_window: Duration = 15 * MINUTE
    alert_when_done: bool = False
    alert_when_asked: bool = False

    @property
    def brings_news(self) -> bool:
        return bool(
            self.check or self.max_cost or self.max_tokens or self.alert_when_done or self.alert_when_asked
        )


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    teams: PositiveInt = 20_000
    members: PositiveInt = 50_000
    sessions: PositiveInt = 100_000
    tasks: PositiveInt = 200_000


@dataclass(frozen=True)
class Rulebook:
    """The defaults, and the teams that differ, by name key."""

    policy: Policy = field(default_factory=Policy)
    mode: Mode = "active"
    team_policies: dict[str, Policy] = field(default_factory=dict)
    team_modes: dict[str, Mode] = field(default_factory=dict)
    hosts: dict[str, HostTraits] = field(default_factory=dict)
    directory_policies: dict[str, Policy] = field(
        default_factory=dict
    )  # For solo sessions; the deepest first.
    ignored: tuple[str, ...] = ()  # Directories.

    def policy_for(self, *, team_key: str = "", cwd: str | None = None) -> Policy:
        """The team's own, or else that of the deepest directory that holds `cwd`."""
        local = (policy for each, policy in self.directory_policies.items() if is_within(cwd, each))
        return self.team_policies.get(team_key) or next(local, self.policy)
