"""What a shell command does, as far as its words show. Nothing is run, and only its two ends are read."""

import re
from typing import NamedTuple

from agentwatchd.core.model.times import DAY, HOUR, MINUTE

SHORTEST_SLEEP = 5.0
_READ = 2000  # Characters at each end. A long one is mostly a here-document.
_SECONDS = {"": 1.0, "s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY}

_AMOUNT = r"(\d{1,9}(?:\.\d+)?)([smhd]?)\b"
_SLEEP = re.compile(
    r"(?<![\w-])(?:sleep[ \t(]+(?:-s(?:econds)? +)?[\"']?|start-sleep +(?:-s(?:econds)? +)?|timeout +/t +)"
    rf"((?:{_AMOUNT} ?){{1,4}})",
    re.IGNORECASE,
)
_SLEEP_MS = re.compile(r"(?:start-sleep +-m(?:illiseconds)? +|settimeout\([^;\n]{1,80}?, *)(\d{1,9})", re.I)
_WAITS = re.compile(
    r"""\b(?:
        sleep\ +["']?\$                                    # For as long as a variable says.
      | (?:until|while)\b[^\n]{0,300}?\bdo\b[\s\S]{0,300}?\bsleep\b
      | (?:gh\ run|circleci|argo)\ (?:watch|wait)
      | (?:kubectl|oc|docker|podman|aws|az|gcloud)\ (?:[\w=./-]+\ ){0,5}(?:wait|rollout\ status)
      | (?:gh|glab|kubectl|helm|docker|vercel|fly|flyctl|az)\ [^\n;|&]{0,200}--(?:watch|wait|live)
      | wait\ +[$%\d] | inotifywait | pidwait | wait-on | wait-for-it | tail\ [^\n;|&]{0,80}--pid
    )""",
    re.VERBOSE,
)
_CHANGES = re.compile(
    r"""\b(?:
        git\ +(?:-[cC]\ +\S+\ +|--[\w=-]+\ +){0,4}(?:commit|apply|am|cherry-pick|revert|merge|mv|rm)(?![\w-])
      | (?:jj|hg|svn)\ +commit\b | apply_?patch\b | patch\ +(?:-p\d|-i\b|<)
      | (?:g?sed|perl)\ +(?:-\w+\ +){0,3}(?:-[A-Za-z0-9]{0,3}i|--in-place)
      | (?:cat\ +(?:<<-?\ *\S+\ +)?>>?|tee\ +(?:-a\ +)?)\ *+(?!["']?/(?:dev|tmp)/)[\w./~$"'-][^\n|]{0,200}?
        (?:<<|\n)
    )""",
    re.VERBOSE,
)
_PREAMBLE = re.compile(
    r"""(?:[\s("']++ | \#[^\n]*+ | \S*sh\ +-\w*c\b | (?:cd|export|source|set|sleep)\ [^;&\n]*+(?:&&|;|\n)
        | \w+=\S*+ | (?:sudo|env|time|nohup|npx|bunx)\ | timeout\ +\S++ | (?:uv|poetry)\ run\ )*+""",
    re.VERBOSE,
)
# For these the next word says what is run: `git push` does not mend a failing `git fetch`.
_PROGRAM = re.compile(
    r"(?:\S*/)?((?:git|gh|npm|pnpm|yarn|bun|cargo|go|docker|kubectl)(?: run)? [a-z][\w:-]*|[^\s;&|'\"/]+)"
)


class Command(NamedTuple):
    program: str = ""
    waits: bool = False
    changes: bool = False  # It edits a file or makes a commit.


def read_command(command: str) -> Command:
    return _read(command if len(command) <= 2 * _READ else f"{command[:_READ]}\n{command[-_READ:]}")


def _read(command: str) -> Command:
    preamble = _PREAMBLE.match(command)
    program = _PROGRAM.match(command, preamble.end() if preamble else 0)
    changes = bool(_CHANGES.search(command))
    run = command.partition("<<")[0] if changes else command  # A script that is only written does not sleep.
    waits = _slept(run) >= SHORTEST_SLEEP or bool(_WAITS.search(run))
    return Command(program[1] if program else "", waits, changes)


def _slept(command: str) -> float:
    lowered = command.lower()
    if "sleep" not in lowered and "timeout" not in lowered:
        return 0
    amounts = (part for found in _SLEEP.finditer(lowered) for part in re.findall(_AMOUNT, found[1]))
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in amounts)
    return seconds + sum(map(int, _SLEEP_MS.findall(lowered))) / 1000
