"""The deployment's files, as Compose, Grafana and Prometheus read them."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

type Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
ROLES = ("ingest", "rules", "notifier", "api")
DASHBOARDS: dict[str, Json] = {
    path.stem: json.loads(path.read_text()) for path in sorted(ROOT.glob("dashboards/*.json"))
}
ALERT_RULES: list[Json] = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]
# What env.example asks for. The values would break if anything pasted them into a URL or into SQL.
SECRETS = {
    name: f"{name.lower()}-'@/:%-for-tests"
    for name in re.findall(r"^(\w+)=$", (DEPLOY / "env.example").read_text(), re.MULTILINE)
}
METRICS = {
    f"slabscout_{name}": kind
    for kind, name in re.findall(
        r'\b(counter|gauge|single|histogram)\(\s*"(\w+)"', (ROOT / "lib/telemetry/src/metrics.rs").read_text()
    )
}


def run(command: Sequence[str | Path], env: Mapping[str, str] | None = None, **options: Any) -> str:  # noqa: ANN401
    """Returns the output of a command that must succeed. It inherits no variable but PATH and HOME."""
    inherited = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    done = subprocess.run(
        command, env={**inherited, **(env or {})}, capture_output=True, text=True, timeout=120, **options
    )
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}"
    return str(done.stdout)


def compose(*arguments: str, secrets: Mapping[str, str] = SECRETS) -> Json:
    """The project as Compose resolves it, without a developer's own .env and secrets.env."""
    command = [os.environ["COMPOSE"], "--env-file", "deploy/env.example", *arguments, "config", "--format", "json"]
    model: Json = json.loads(run([*command, "--no-env-resolution"], secrets, cwd=ROOT))
    return model


def mount_of(service: Json, path: str) -> Json | None:
    """The volume that holds a path of a service's container."""
    holders = [volume for volume in service.get("volumes", []) if Path(path).is_relative_to(volume["target"])]
    return max(holders, key=lambda volume: len(volume["target"]), default=None)


def source_of(service: Json, path: str) -> Path:
    """The file of this repository that a container sees at a path."""
    mount = mount_of(service, path)
    assert mount, f"nothing is mounted at {path}"
    return Path(mount["source"]) / Path(path).relative_to(mount["target"])


def flags(service: Json) -> dict[str, str]:
    return dict(word.split("=", 1) for word in service["command"] if "=" in word)


def image_folders() -> dict[str, tuple[int, int]]:
    """The owner and the mode of each folder that the Dockerfile creates."""
    found = re.findall(r"install -d -o (\d+) -m (\d+) (\S+)", (ROOT / "Dockerfile").read_text())
    return {path: (int(owner), int(mode, 8)) for owner, mode, path in found}


def datasources(grafana: Json) -> dict[str, Json]:
    files = source_of(grafana, "/etc/grafana/provisioning/datasources").glob("*.yml")
    return {source["uid"]: source for path in files for source in yaml.safe_load(path.read_text())["datasources"]}


def panel(title: str) -> Json:
    (found,) = (each for dashboard in DASHBOARDS.values() for each in dashboard["panels"] if each["title"] == title)
    return dict(found)
