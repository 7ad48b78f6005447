"""Every setting and its default. `config/agentwatchd.toml` explains each."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from agentwatchd.core.model.names import HostName, Name, name_key
from agentwatchd.core.model.policy import Limits, Mode, Policy, Rulebook
from agentwatchd.core.model.times import DAY, MINUTE, Duration
from agentwatchd.core.model.traits import HostTraits, host_problem
from agentwatchd.settings.files import usual_state_dir
from agentwatchd.settings.values import Address, Section, Url, UserPath, split_address

PositiveDuration = Annotated[Duration, Field(gt=0)]


class MemberSettings(Section):
    session: Name | None = None
    cwd: UserPath | None = None
    host: HostName | None = None
    lead: bool = False


class TeamSettings(Section):
    mode: Mode | None = None
    webhook: Url | None = None
    policy: Policy = Field(default_factory=Policy)
    members: dict[Name, MemberSettings] = Field(default_factory=dict)


class DirectorySettings(Section):
    ignore: bool = False
    policy: Policy = Field(default_factory=Policy)


class DeliverySettings(Section):
    webhook: Url | None = None
    workers: PositiveInt = 256
    workers_per_team: PositiveInt = 4
    lease: PositiveDuration = 30.0
    timeout: PositiveDuration = 2 * MINUTE
    attempts: PositiveInt = 8
    first_retry: Duration = 1.0
    max_retry: Duration = MINUTE
    stagger: Duration = 5.0


class AlertSettings(Section):
    urls: list[SecretStr] = Field(default_factory=list)
    desktop: bool = True
    group_window: Duration = 5.0
    repeat_after: Duration = 10 * MINUTE


class JournalSettings(Section):
    retention: PositiveDuration = 7 * DAY
    forget_after: PositiveDuration = 7 * DAY
    checkpoint_every: PositiveInt = 50_000


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        frozen=True,
        extra="forbid",
        env_prefix="AGENTWATCHD_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        defer_build=True,
    )
    host_traits: ClassVar[dict[str, HostTraits]] = {}

    listen: Address = "127.0.0.1:7433"
    metrics_listen: Address | None = None
    state_dir: UserPath = Field(default_factory=usual_state_dir)
    token_file: UserPath | None = None
    host_token_file: UserPath | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    mode: Mode = "active"

    policy: Policy = Field(default_factory=Policy)
    delivery: DeliverySettings = Field(default_factory=DeliverySettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    journal: JournalSettings = Field(default_factory=JournalSettings)
    limits: Limits = Field(default_factory=Limits)
    hosts: Section = Field(default_factory=Section)
    teams: dict[Name, TeamSettings] = {}
    directories: dict[UserPath, DirectorySettings] = {}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @field_validator("teams")
    @classmethod
    def _name_each_team_once(cls, teams: dict[str, TeamSettings]) -> dict[str, TeamSettings]:
        seen: dict[str, str] = {}
        for name in teams:
            if (first := seen.setdefault(name_key(name), name)) != name:
                raise ValueError(f"{first!r} and {name!r} are the same team, since case does not count")
        return teams

    @field_validator("teams")
    @classmethod
    def _name_known_hosts(cls, teams: dict[str, TeamSettings]) -> dict[str, TeamSettings]:
        for team_name, team in teams.items():
            for name, member in team.members.items():
                if problem := host_problem(member.host, cls.host_traits):
                    raise ValueError(f"{team_name}.members.{name}.host {problem}")
        return teams

    @property
    def url(self) -> str:
        """Where a client on this machine finds the daemon."""
        host, port = split_address(self.listen)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def of_host(self, name: str) -> Any:
        """That host's table under `[hosts]`; None if it has none."""
        return getattr(self.hosts, name, None)

    def rulebook(self) -> Rulebook:
        def inheriting(own: Policy) -> Policy:
            return self.policy.model_copy(update=own.model_dump(exclude_unset=True))

        teams = {name_key(name): team for name, team in self.teams.items()}
        directories = {str(path.resolve()): each for path, each in self.directories.items()}
        return Rulebook(
            self.policy,
            self.mode,
            team_policies={key: inheriting(team.policy) for key, team in teams.items()},
            team_modes={key: team.mode for key, team in teams.items() if team.mode},
            hosts=self.host_traits,
            directory_policies={
                path: inheriting(directories[path].policy) for path in sorted(directories, reverse=True)
            },
            ignored=tuple(path for path, each in directories.items() if each.ignore),
        )
