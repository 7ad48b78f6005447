"""buildah in place of a Docker engine, on a base image that needs no registry."""

import json
import os
import shutil
import subprocess
from pathlib import Path

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout.strip()


class Buildah:
    def __init__(self, folder):
        self.command = ["buildah", "--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "BUILDAH_ISOLATION": "chroot"}

    def __call__(self, *arguments):
        return run(*self.command, *arguments, env=self.env)

    def make_base(self, name):
        """Debian with Python, and with this machine's Node.js and the authorities that it trusts."""
        container = self("from", "scratch")
        root = Path(self("mount", container))
        run(
            "debootstrap",
            "--variant=minbase",
            "--include=python3,python3-venv,ca-certificates",
            "bookworm",
            root,
        )
        shutil.rmtree(root / "var/cache/apt/archives")
        shutil.copyfile(CERTIFICATES, root / CERTIFICATES.lstrip("/"))
        shutil.copy(shutil.which("node"), root / "usr/local/bin/node")
        shutil.copytree(
            Path(shutil.which("npm")).resolve().parents[1], root / "usr/local/lib/node_modules/npm"
        )
        (root / "usr/local/bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")
        variables = {
            "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
            "PIP_CERT": CERTIFICATES,
            "NODE_EXTRA_CA_CERTS": CERTIFICATES,
        }
        self("config", *(f"--env={key}={value}" for key, value in variables.items()), container)
        self("commit", "--rm", container, name)

    def build(self, name, context, base):
        self(
            "bud",
            "--format=docker",
            "--pull-never",
            f"--build-arg=BASE_IMAGE={base}",
            f"--tag={name}",
            context,
        )

    def settings_of(self, image):
        return json.loads(self("inspect", "--type=image", image))["Docker"]["config"]


class Service:
    """One service of a Compose file, with its own command, variables, secrets and volumes."""

    def __init__(self, buildah, image, service, project, volumes):
        self.buildah, self.settings = buildah, buildah.settings_of(image)
        self.container = buildah("from", "--pull-never", image)
        self.root = Path(buildah("mount", self.container))
        self.command = (self.settings.get("Entrypoint") or []) + service.get("command", self.settings["Cmd"])
        self.options = [f"--env={key}={value}" for key, value in service.get("environment", {}).items()]
        self.options += [
            f"--volume={project}/secrets/{name}:/run/secrets/{name}:ro" for name in service["secrets"]
        ]
        for source, target, *mode in (volume.split(":") for volume in service["volumes"]):
            path = project / source if source.startswith(".") else volumes / source
            if not path.exists():  # As Docker makes a named volume.
                run("cp", "--archive", self.root / target.lstrip("/"), path)
            self.options.append("--volume=" + ":".join([str(path), target, *mode]))
            if target in (self.settings.get("Volumes") or {}):  # Or buildah may mount the image's own there.
                buildah("config", f"--volume={target}-", self.container)
        if service.get("read_only"):  # buildah cannot do that, but its user can write nowhere else.
            for scratch in ("tmp", "var/tmp"):
                (self.root / scratch).chmod(0o755)

    def run(self, *command):
        return self.buildah("run", *self.options, self.container, "--", *(command or self.command))

    def start(self, log, **variables):
        options = self.options + [f"--env={key}={value}" for key, value in variables.items()]
        with log.open("w") as output:
            command = [*self.buildah.command, "run", *options, self.container, "--", *self.command]
            return subprocess.Popen(
                command, env=self.buildah.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
