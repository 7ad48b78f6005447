import json

import pytest


class AppDirectory:
    def __init__(self, root):
        self.root = root

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    def team(self, *members, name="pay", **more):
        members = [{"name": each} if isinstance(each, str) else each for each in members]
        self.write(f"teams/{name}/config.json", {"name": name, "members": members, **more})

    def task(self, task_id, status="in_progress", owner="Ana", team="pay", history=(), **more):
        events = [
            {"id": f"e{number}", "type": kind, "timestamp": f"2026-08-01T09:00:{number:02}.000Z", **fields}
            for number, (kind, fields) in enumerate(history)
        ]
        whole = {
            "id": task_id,
            "subject": "Parser",
            "status": status,
            "owner": owner,
            "historyEvents": events,
        }
        self.write(f"tasks/{team}/{task_id}.json", whole | more)


@pytest.fixture
def app(tmp_path):
    return AppDirectory(tmp_path / "app")
