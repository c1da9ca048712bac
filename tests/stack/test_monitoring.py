"""The dashboards and the alert rules, before any data."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml

from project import ALERT_RULES, DASHBOARDS, DEPLOY, METRICS, ROOT, Json, compose, datasources, run

HERE = Path(__file__).parent
MANUAL = (ROOT / "docs/monitoring.md").read_text()
PANELS = [panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]]


def check_schema(dashboards: dict[str, Json], folder: Path) -> None:
    """tsc checks a literal's keys and values, which it does not do for imported JSON."""
    (folder / "node_modules").symlink_to(os.environ["NODE_MODULES"])
    lines = [(HERE / "schema/dashboard.ts").read_text()]
    lines += [f"const {name}: Checked = {json.dumps(body, indent=1)};" for name, body in dashboards.items()]
    (folder / "check.ts").write_text("\n".join(lines))
    options = ["--strict", "--noEmit", "--skipLibCheck", "--target", "es2026", "--module", "preserve"]
    run(["tsc", *options, "--noErrorTruncation", "check.ts"], cwd=folder)


def test_dashboards_fit_grafanas_schema(tmp_path: Path) -> None:
    assert [each["title"] for each in DASHBOARDS.values()] == ["Market and deals", "Pipeline health", "Trading"]
    check_schema(DASHBOARDS, tmp_path)


def test_the_schema_check_finds_mistakes(tmp_path: Path) -> None:
    mistakes = {"gridPos": "gridPoz", "colorMode": "colourMode", "fillOpacity": "fillOpacty", "absolute": "absolut"}
    text = json.dumps(DASHBOARDS["market"])
    broken = {wrong: json.loads(text.replace(f'"{right}"', f'"{wrong}"')) for right, wrong in mistakes.items()}
    with pytest.raises(AssertionError) as refusal:
        check_schema(broken, tmp_path)
    for wrong in mistakes.values():
        assert f"'\"{wrong}\"'" in str(refusal.value)


def test_panels_use_provisioned_data_sources() -> None:
    provisioned = {(uid, source["type"]) for uid, source in datasources(compose()["services"]["grafana"]).items()}
    assert {(panel["datasource"]["uid"], panel["datasource"]["type"]) for panel in PANELS} == provisioned


def test_queries_name_only_defined_metrics() -> None:
    queries = [target.get("expr", "") for panel in PANELS for target in panel["targets"]]
    named = set(re.findall(r"slabscout_\w+", " ".join(queries + [rule["expr"] for rule in ALERT_RULES])))
    assert named
    assert named <= {f"{name}_bucket" if kind == "histogram" else name for name, kind in METRICS.items()}


def test_the_manual_lists_every_metric() -> None:
    section = MANUAL.split("\n## Metrics\n")[1].split("\n## ")[0]
    assert {f"slabscout_{name}" for name in re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)} == METRICS.keys()


@pytest.mark.parametrize("rule", ALERT_RULES, ids=lambda rule: rule["alert"])
def test_each_alert_has_a_runbook_entry_and_cases(rule: Json) -> None:
    assert rule["annotations"]["runbook"] == f"docs/monitoring.md#{rule['alert'].lower()}"
    assert f"\n### {rule['alert']}\n" in MANUAL
    cases = [
        case for test in yaml.safe_load((HERE / "alerts.yml").read_text())["tests"] for case in test["alert_rule_test"]
    ]
    assert {bool(case.get("exp_alerts")) for case in cases if case["alertname"] == rule["alert"]} == {True, False}


def test_promtool_accepts_the_configuration_and_passes_the_cases() -> None:
    assert f"{len(ALERT_RULES)} rules found" in run(
        ["promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml"]
    )
    run(["promtool", "test", "rules", HERE / "alerts.yml"])
