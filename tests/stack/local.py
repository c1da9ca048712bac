"""Runs a Compose project as local processes.

Commands, variables and files are the project's own. A host and its port become a port on loopback, a mount becomes a
folder, and DNS discovery becomes a list. Queries stand in for Grafana.
"""

import csv
import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import yaml

from project import ROLES, Json, datasources, flags, image_folders, run, source_of

IS_ROOT = os.geteuid() == 0
PORTS = {"kafka": 9092, "postgres": 5432, "sandbox": 8899, "prometheus": 9090}
KAFKA_CLUSTER_ID = "c2xhYnNjb3V0LXN0YWNrcw"  # Any 16 bytes in base64 will do.
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually[T](check: Callable[[], T], seconds: float = 90) -> T:
    """Repeats a check until it stops failing."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError, OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def as_user(uid: int) -> Json:
    """Only root can give each service its own user."""
    return {"user": uid, "group": uid, "extra_groups": []} if IS_ROOT else {}


@dataclass
class Container:
    service: str
    port: int
    log: Path
    process: subprocess.Popen[str]

    def check_running(self) -> None:
        """Not an assertion, which `eventually` would wait on."""
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.service} exited: {self.log.read_text()}")


class Stack:
    def __init__(self, model: Json, folder: Path) -> None:
        self.services: dict[str, Json] = model["services"]
        self.folder = folder
        self.containers: list[Container] = []
        self.reserved: list[socket.socket] = []
        self.ports = {
            name: [self.reserve_port() for _ in range(service.get("deploy", {}).get("replicas", 1))]
            for name, service in self.services.items()
        }

    def reserve_port(self) -> int:
        """A bound socket that never listens keeps the port from being handed out again, and lets a server bind it."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.reserved.append(holder)
        return int(holder.getsockname()[1])

    def place(self, volume: Json) -> Path:
        name = Path(volume["source"]).name if volume["type"] == "volume" else volume["target"].replace("/", "_")
        return self.folder / str(name)

    def localize(self, name: str, text: str, port: int = 0) -> str:
        """A service reaches only the hosts that share a network with it, and the paths that it mounts."""
        service = self.services[name]
        for host, usual in PORTS.items():
            if service["networks"].keys() & self.services[host]["networks"].keys():
                text = re.sub(rf"\b{host}:{usual}\b", f"127.0.0.1:{self.ports[host][0]}", text)
        text = re.sub(r"0\.0\.0\.0:\d+", f"127.0.0.1:{port or self.ports[name][0]}", text)
        for volume in service.get("volumes", []):
            text = re.sub(rf"(?<![\w/:]){re.escape(volume['target'])}(?![\w-])", str(self.place(volume)), text)
        hosts = set(re.findall(r"\b(?:https?|wss?|postgres)://(?:\w+@)?([\w.-]+)", text))
        assert hosts <= {"127.0.0.1"}, f"{name} would reach beyond loopback: {hosts}"
        return text

    def mount(self, name: str) -> None:
        for volume in self.services[name].get("volumes", []):
            place = self.place(volume)
            if place.exists():
                continue
            place.mkdir()
            place.chmod(0o755)
            if volume["type"] == "bind":
                for path in Path(volume["source"]).iterdir():
                    # Not a developer's own configuration and mandate, which name real services.
                    if path.suffix != ".toml" or path.stem == "demo":
                        (place / path.name).write_text(self.localize(name, path.read_text()))
                        (place / path.name).chmod(0o644)
            elif "build" in self.services[name]:
                owner, mode = image_folders()[volume["target"]]
                place.chmod(mode)
                self.give(place, owner)

    @staticmethod
    def give(path: Path, uid: int) -> None:
        if IS_ROOT:
            os.chown(path, uid, uid)

    def context(self, name: str, port: int = 0) -> Json:
        """The user, the folder and the variables of a service's processes."""
        service = self.services[name]
        env = {key: self.localize(name, value, port) for key, value in service.get("environment", {}).items()}
        return {
            "env": {**env, "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}"},
            "cwd": self.localize(name, service.get("working_dir", str(self.folder))),
            **(as_user(int(service["user"].split(":")[0])) if "user" in service else {}),
        }

    def execute(self, name: str, *command: str, port: int = 0) -> str:
        """Like `docker compose exec`."""
        return run([self.localize(name, word, port) for word in command], **self.context(name, port))

    def spawn(self, name: str, port: int, command: list[str], context: Json) -> None:
        log = self.folder / f"{name}-{port}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, text=True, **context
            )
        self.containers.append(Container(name, port, log, process))

    def start_service(self, name: str, program: str = "slabscout") -> None:
        service = self.services[name]
        words = [*(service.get("entrypoint") or [program]), *service["command"]]
        for port in self.ports[name]:
            self.spawn(name, port, [self.localize(name, word, port) for word in words], self.context(name, port))

    def check_health(self, name: str) -> None:
        kind, *command = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        for container in self.replicas(name):
            container.check_running()
            self.execute(name, *command, port=container.port)

    def kafka_settings(self) -> dict[str, str]:
        """The image reads KAFKA_LOG_DIRS as log.dirs, and so on."""
        broker, controller = f"127.0.0.1:{self.ports['kafka'][0]}", f"127.0.0.1:{self.reserve_port()}"
        settings = {}
        for variable, value in self.services["kafka"]["environment"].items():
            # A listener with no host takes every interface.
            value = value.replace("://:9092", f"://{broker}").replace("localhost:9093", controller)
            settings[variable.removeprefix("KAFKA_").lower().replace("_", ".")] = self.localize("kafka", value)
        for key in ("listeners", "advertised.listeners", "controller.quorum.voters"):
            for address in settings[key].split(","):
                assert address.endswith((broker, controller)), f"Kafka would reach beyond loopback: {address}"
        assert Path(settings["log.dirs"]).is_relative_to(self.folder), "Kafka's log is not on a volume"
        return settings

    def start_kafka(self) -> None:
        """What the image's entrypoint does."""
        settings, path = self.kafka_settings(), self.folder / "kafka.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        java = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-cp", f"{os.environ['KAFKA_JARS']}/*"]
        run([*java, "kafka.tools.StorageTool", "format", "--ignore-formatted", "-t", KAFKA_CLUSTER_ID, "-c", path])
        context = {"cwd": self.folder, "env": {"PATH": os.environ["PATH"]}}
        self.spawn("kafka", self.ports["kafka"][0], [*java, "kafka.Kafka", str(path)], context)
        broker = self.containers[-1]

        def check() -> None:
            broker.check_running()
            assert "Kafka Server started" in broker.log.read_text()

        eventually(check)
        # Kafka ignores a misspelt setting, but logs the ones that it knows.
        known = re.findall(r"^\t(\S+) = ", broker.log.read_text(), re.MULTILINE)
        unknown = settings.keys() - known
        assert not unknown, f"Kafka has no such settings: {unknown}"

    def start_postgres(self) -> None:
        """What the image's entrypoint does with a new volume."""
        service, port, home = self.services["postgres"], self.ports["postgres"][0], self.folder / "postgres"
        env, uid = service["environment"], pwd.getpwnam("nobody").pw_uid
        (home / "password").write_text(env["POSTGRES_PASSWORD"])
        for path in (home, home / "password"):
            self.give(path, uid)
        context = {"cwd": home, "env": {"PATH": os.environ["PATH"]}, **as_user(uid)}
        options = ["--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale", "-E", "UTF8"]
        run(["initdb", "-D", "data", "-U", "postgres", *options], **context)
        self.spawn("postgres", port, ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""], context)
        admin = {**env, **self.login("postgres", env["POSTGRES_PASSWORD"], env["POSTGRES_DB"])}
        eventually(lambda: run(service["healthcheck"]["test"][1:], admin))
        run(["createdb", env["POSTGRES_DB"]], admin)
        for script in sorted(source_of(service, "/docker-entrypoint-initdb.d").glob("*.sql")):
            run(["psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", script], admin)

    def start_prometheus(self) -> None:
        path = Path(self.localize("prometheus", flags(self.services["prometheus"])["--config.file"]))
        config = yaml.safe_load(path.read_text())
        for job in config["scrape_configs"]:
            job["static_configs"] = []
            for discovery in job.pop("dns_sd_configs"):
                for name in discovery["names"]:
                    assert self.services[name]["environment"]["SLABSCOUT_LISTEN"] == f"0.0.0.0:{discovery['port']}"
                    targets = [f"127.0.0.1:{port}" for port in self.ports[name]]
                    job["static_configs"].append({"targets": targets, "labels": {"__meta_dns_name": name}})
        path.write_text(yaml.safe_dump(config))
        self.start_service("prometheus", "prometheus")

    def up(self) -> None:
        self.folder.chmod(0o755)
        (self.folder / "bin").mkdir()
        shutil.copyfile(os.environ["SLABSCOUT_BINARY"], self.folder / "bin/slabscout")
        for path in ("bin", "bin/slabscout"):
            (self.folder / path).chmod(0o755)
        # The roles share one configuration, and only the notifier mounts every path in it.
        for name in ["notifier", *sorted(self.services.keys() - {"grafana"})]:
            self.mount(name)
        self.start_prometheus()
        self.start_service("sandbox")
        self.start_postgres()
        self.start_kafka()
        eventually(lambda: self.check_health("sandbox"))
        for name in ("signer", *ROLES):
            self.start_service(name)
        for name in ("signer", *ROLES):
            eventually(partial(self.check_health, name))

    def down(self) -> None:
        for container in reversed(self.containers):
            # Postgres takes its children with it only if it is asked.
            container.process.send_signal(signal.SIGQUIT if container.service == "postgres" else signal.SIGKILL)
            container.process.wait()
        for holder in self.reserved:
            holder.close()

    def replicas(self, name: str) -> list[Container]:
        return [container for container in self.containers if container.service == name]

    def login(self, user: str, password: str, database: str) -> dict[str, str]:
        address = {"PGHOST": "127.0.0.1", "PGPORT": str(self.ports["postgres"][0]), "PGCLIENTENCODING": "UTF8"}
        return {**address, "PGUSER": user, "PGPASSWORD": password, "PGDATABASE": database}

    def owner(self) -> dict[str, str]:
        return self.login("slabscout", self.services["api"]["environment"]["PGPASSWORD"], "slabscout")

    def reader(self) -> dict[str, str]:
        """Grafana's login, from its provisioned data source."""
        grafana = self.services["grafana"]
        source = datasources(grafana)["postgres"]
        assert self.localize("grafana", source["url"]) == f"127.0.0.1:{self.ports['postgres'][0]}"
        password = grafana["environment"][source["secureJsonData"]["password"].removeprefix("$")]
        return self.login(source["user"], password, source["jsonData"]["database"])

    def sql(self, query: str, login: dict[str, str] | None = None) -> list[dict[str, str]]:
        output = run(["psql", "-Xq", "--csv", "-c", query], login or self.reader())
        return list(csv.DictReader(output.splitlines(keepends=True)))

    def prometheus(self, endpoint: str, **parameters: str) -> Json:
        url = self.localize("grafana", datasources(self.services["grafana"])["prometheus"]["url"])
        with LOOPBACK.open(f"{url}/api/v1/{endpoint}?{urllib.parse.urlencode(parameters)}", timeout=10) as reply:
            return dict(json.load(reply)["data"])

    def query(self, target: Json) -> list[Json]:
        """A panel's rows or series, with Grafana's variables filled in for the last hour."""
        now = int(time.time() * 1000)
        variables = {"${__from}": now - 3_600_000, "${__to}": now, "$__range": "1h", "$__rate_interval": "20s"}
        text = target.get("rawSql") or target["expr"]
        for name, value in variables.items():
            text = text.replace(name, str(value))
        if "rawSql" in target:
            return self.sql(text)
        return [series for series in self.prometheus("query", query=text)["result"] if series["value"][1] != "NaN"]
