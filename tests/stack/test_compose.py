"""What can be known about the deployment without starting it."""

import os
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from project import DASHBOARDS, DEPLOY, ROLES, ROOT, SECRETS, Json, compose, flags, mount_of, run, source_of

BINARY = os.environ["SLABSCOUT_BINARY"]
INFRASTRUCTURE = {"kafka", "postgres", "prometheus", "grafana"}


@pytest.fixture(scope="module")
def services() -> Json:
    return dict(compose("--profile", "demo", "--profile", "trading")["services"])


def test_profiles_choose_the_services() -> None:
    real, demo = compose(), compose("--env-file", "deploy/demo.env")
    assert real["services"].keys() == {*ROLES, *INFRASTRUCTURE}
    assert compose("--profile", "trading")["services"].keys() == {*ROLES, *INFRASTRUCTURE, "signer"}
    assert demo["services"].keys() == {*ROLES, *INFRASTRUCTURE, "signer", "sandbox"}
    real_volumes, demo_volumes = ({volume["name"] for volume in each["volumes"].values()} for each in (real, demo))
    assert real_volumes.isdisjoint(demo_volumes)


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing: str) -> None:
    with pytest.raises(AssertionError, match=f"required variable {missing} is missing"):
        compose(secrets={name: value for name, value in SECRETS.items() if name != missing})


def test_services_are_pinned_checked_and_on_loopback(services: Json) -> None:
    images = [service["image"] for service in services.values() if "build" not in service]
    for image in images + re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE):
        assert re.search(r":v?\d+\.\d+", image), image
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert {port.get("host_ip") for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_postgres_cannot_start_empty_beside_older_data(services: Json) -> None:
    """The image looks for an older version's data in /var/lib/postgresql, and only while PGDATA is its default."""
    postgres = services["postgres"]
    volumes = {volume["source"]: volume["target"] for volume in postgres["volumes"] if volume["type"] == "volume"}
    assert volumes == {"postgres": "/var/lib/postgresql"}
    assert "PGDATA" not in postgres["environment"]


def test_the_tests_run_the_stacks_version_of_kafka(services: Json) -> None:
    version = services["kafka"]["image"].removeprefix("apache/kafka:")
    assert Path(os.environ["KAFKA_JARS"], f"kafka-server-{version}.jar").exists()


def test_every_named_path_exists(services: Json) -> None:
    paths = [Path(service["build"]["context"], "Dockerfile") for service in services.values() if "build" in service]
    volumes = [volume for service in services.values() for volume in service["volumes"]]
    paths += [Path(volume["source"]) for volume in volumes if volume["type"] == "bind"]
    paths += [source_of(services[role], services[role]["environment"]["SLABSCOUT_CONFIG"]) for role in ROLES]
    grafana, prometheus = services["grafana"], services["prometheus"]
    paths.append(source_of(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]))
    paths.append(source_of(prometheus, flags(prometheus)["--config.file"]))
    assert [path for path in paths if not path.exists()] == []

    (providers,) = source_of(grafana, "/etc/grafana/provisioning/dashboards").iterdir()
    (provider,) = yaml.safe_load(providers.read_text())["providers"]
    assert {path.stem for path in source_of(grafana, provider["options"]["path"]).iterdir()} == DASHBOARDS.keys()


def test_the_build_context_has_every_embedded_file_and_no_secret() -> None:
    everything, *exceptions = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#")
    assert everything == "*"
    sent = [path for pattern in exceptions for path in ROOT.glob(pattern.removeprefix("!"))]
    # A path made by `concat!` counts as the folder it starts with, so all of that folder must be sent.
    embedded = [
        (source.parent / name).resolve()
        for folder in sent
        for source in folder.rglob("*.rs")
        for name in re.findall(r'include_(?:str|bytes)!\((?:concat!\()?"([^"]+)"', source.read_text())
    ]
    assert embedded
    assert [path for path in embedded if not any(map(path.is_relative_to, sent))] == []
    assert not any(map((DEPLOY / ".env").is_relative_to, sent))


def test_the_notifier_shares_only_the_socket_with_the_signer(services: Json) -> None:
    signer, notifier = services["signer"], services["notifier"]
    options = flags(signer)
    assert notifier["user"].split(":")[0] == options["--allow-uid"] != signer["user"].split(":")[0]
    assert signer["networks"].keys().isdisjoint(notifier["networks"])
    private = [options[flag] for flag in ("--key", "--mandate", "--audit-log")]
    for path in [*private, signer["environment"]["SLABSCOUT_ADMIN_SOCKET"]]:
        mount = mount_of(signer, path)
        assert mount, f"{path} is not on a volume"
        for name in services.keys() - {"signer"}:
            assert not any(Path(mount["source"]).is_relative_to(each["source"]) for each in services[name]["volumes"])
    ours, theirs = mount_of(signer, options["--socket"]), mount_of(notifier, options["--socket"])
    assert ours
    assert theirs
    assert (theirs["source"], theirs["read_only"]) == (ours["source"], True)


def test_the_real_configuration_is_valid_and_wired_like_the_demo(services: Json) -> None:
    paths = [DEPLOY / "config/slabscout.toml", DEPLOY / "config/demo.toml"]
    run([BINARY, "check", "--offline", "--config", paths[0]], services["api"]["environment"])
    real, demo = (tomllib.loads(path.read_text()) for path in paths)
    for key in ("database", "kafka", "api"):
        assert real[key] == demo[key]
    assert real["trading"] == {**demo["trading"], "mode": "paper"}


def test_the_example_mandate_is_valid_and_its_comments_show_the_defaults(tmp_path: Path) -> None:
    example, uncommented = DEPLOY / "mandate.example.toml", tmp_path / "mandate.toml"
    uncommented.write_text(re.sub(r"^# (\w+ = )", r"\1", example.read_text(), flags=re.MULTILINE))
    assert run([BINARY, "signer", "check", example]) == run([BINARY, "signer", "check", uncommented])
