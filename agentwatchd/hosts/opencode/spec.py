"""What `connect`, `run` and the adapter must agree on about OpenCode."""

from agentwatchd.core.model.traits import SERVER_NAME, HostTraits
from agentwatchd.hosts.spec import HostSpec
from agentwatchd.settings.values import Section, Url, UserPath


class OpenCodeSettings(Section):
    url: Url | None = None
    username: str = "opencode"
    password_file: UserPath | None = None


SPEC = HostSpec(
    name="opencode",
    title="OpenCode",
    traits=HostTraits(
        tool_prefix=f"{SERVER_NAME}_", resume_command="opencode --session {id}", has_quiet_window=True
    ),
    package="opencode-ai",
    settings=OpenCodeSettings,
    attaches=lambda settings: settings.url is not None,
    known_fields="""
        action agent always answers assistantMessageID callID content cost delivery delta error field files
        finish id info input messageID metadata model outputPaths part partID patterns permission prompt
        provider providerMetadata questions reason reasoningID recent reply requestID resources result save
        sessionID snapshot source status structured text textID time timestamp todos tokens tool
    """,
)
