"""The demo stack, running. The tests share it, and the one that stops replicas comes last."""

import json
import re
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pytest

from local import Stack, eventually
from project import ALERT_RULES, DASHBOARDS, ROLES, Json, compose, panel, run

QUERIES = {
    f"{name}: {each['title']} {target['refId']}": target
    for name, dashboard in DASHBOARDS.items()
    for each in dashboard["panels"]
    for target in each["targets"]
}


@pytest.fixture(scope="module")
def stack() -> Iterator[Stack]:
    # Not pytest's folder, which other users cannot enter.
    with tempfile.TemporaryDirectory(prefix="stack-") as folder:
        stack = Stack(compose("--env-file", "deploy/demo.env"), Path(folder))
        try:
            stack.up()
            # The sandbox sends nothing unreadable, and the panel of Prometheus's alerts needs one.
            now = "extract(epoch FROM now()) * 1e6"
            stack.sql(f"INSERT INTO parked VALUES ('0', 'log', 'not JSON', {now}, 0, '?')", stack.owner())
            yield stack
        finally:
            stack.down()
            for container in stack.containers:
                print(f"--- {container.log.name}", *container.log.read_text().splitlines()[-8:], sep="\n")


def shown(stack: Stack, title: str) -> list[Json]:
    return stack.query(panel(title)["targets"][0])


def values(stack: Stack, title: str) -> list[float]:
    return [float(series["value"][1]) for series in shown(stack, title)]


def test_alerts_reach_the_console_and_kafka(stack: Stack) -> None:
    def check() -> None:
        assert any("under-insured" in notifier.log.read_text() for notifier in stack.replicas("notifier"))
        delivered = stack.sql("SELECT DISTINCT channel FROM deliveries WHERE state = 'delivered'", stack.owner())
        assert {"console", "kafka"} <= {row["channel"] for row in delivered}

    eventually(check)


def test_the_signer_signs_for_the_notifier(stack: Stack) -> None:
    def check() -> None:
        assert stack.sql("SELECT id FROM trades WHERE state = 'confirmed'")

    eventually(check)


def test_the_audit_log_verifies(stack: Stack) -> None:
    verified = stack.execute("signer", "slabscout", "signer", "verify", "audit.log")
    assert verified.startswith("ok:")
    assert " 0 of them signatures" not in verified


def test_every_panel_has_data(stack: Stack) -> None:
    empty = dict(QUERIES)

    def check() -> None:
        for name in [name for name, target in empty.items() if stack.query(target)]:
            del empty[name]
        assert not empty, f"no data for {list(empty)}"

    eventually(check)


def test_prometheus_scrapes_each_replica_and_runs_the_rules(stack: Stack) -> None:
    def check() -> None:
        replicas = {series["metric"]["role"]: int(series["value"][1]) for series in shown(stack, "Replicas")}
        assert replicas == {role: len(stack.replicas(role)) for role in ROLES}
        rules = [rule for group in stack.prometheus("rules")["groups"] for rule in group["rules"]]
        assert {rule["name"]: rule["health"] for rule in rules} == {rule["alert"]: "ok" for rule in ALERT_RULES}
        # The standbys' zeros raise nothing, not even a pending alert. The demo may really fill a cap.
        assert {rule["name"] for rule in rules if rule["state"] != "inactive"} - {"CapNearlySpent"} == {"RecordsParked"}

    eventually(check)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT position FROM source_cursors",
        "SELECT report FROM trading_limits",
        "SELECT payload FROM parked",
        "SELECT attempt FROM trades",
        "SELECT payload FROM log",
        "DELETE FROM book",
        "UPDATE trades SET state = 'failed'",
        "CREATE TABLE mine (id TEXT)",
    ],
)
def test_the_reader_is_refused(stack: Stack, query: str) -> None:
    with pytest.raises(AssertionError, match="permission denied"):
        stack.sql(query)


def test_the_deals_table_skips_placeholders_and_survives_any_name(stack: Stack) -> None:
    cards = {
        "plain": {"name": "a NUL \0 and its escape \\u0000"},
        "moonbird": {"franchise": "Moonbirds"},
        "ungraded": {"grader": "Not graded"},
        "raw": {"grade": "Raw"},
    }
    for mint, facts in cards.items():
        state = json.dumps({"card": {**facts, "insured_usdc": "1000.00"}})
        # No rules replica loads partition 99.
        stack.sql(f"INSERT INTO book VALUES ('{mint}', 99, 10000000, NULL, 0, 0, 0, '{state}')", stack.owner())
    rows = shown(stack, "Asks under the insured value")
    stack.sql("DELETE FROM book WHERE part = 99", stack.owner())
    assert {row["Mint"]: float(row["Of insured"]) for row in rows if row["Mint"] in cards} == {"plain": 1.0}


def test_the_totals_agree_with_the_trades_command(stack: Stack) -> None:
    def check() -> None:
        (totals,) = shown(stack, "Totals")
        assert Decimal(totals["Received"]) > 0
        printed = stack.execute("api", "slabscout", "trades", "--limit", "1").replace(",", "")
        amounts = re.search(r"spent \$(\S+) received \$(\S+) profit after fees (\S+)", printed)
        assert amounts, printed
        assert [Decimal(totals[column]) for column in ("Spent", "Received", "Profit")] == [
            *map(Decimal, amounts.groups())
        ]

    eventually(check)


def test_a_dump_restores_into_a_new_volume(stack: Stack) -> None:
    """The commands of docs/deployment.md."""
    dump = stack.folder / "slabscout.dump"
    run(["pg_dump", "-Fc", "-t", "public.*", "-f", dump], stack.owner())
    (stack.folder / "restored").mkdir(mode=0o755)
    restored = Stack({"services": stack.services}, stack.folder / "restored")
    try:
        restored.mount("postgres")
        restored.start_postgres()
        run(["pg_restore", "--single-transaction", "-d", "slabscout", dump], restored.owner())
        assert shown(restored, "Ledger")
        with pytest.raises(AssertionError, match="permission denied"):
            restored.sql("SELECT attempt FROM trades")
    finally:
        restored.down()


def test_the_panels_follow_a_failover(stack: Stack) -> None:
    def holders() -> dict[str, str]:
        found = {series["metric"]["work"]: series["metric"]["instance"] for series in shown(stack, "Leases")}
        assert found.keys() >= {"the sources", "upkeep", "the trader"}
        return found

    before = eventually(holders)
    killed = {before[work] for work in ("the sources", "upkeep", "the trader")}
    for container in stack.containers:
        if f"127.0.0.1:{container.port}" in killed:
            container.process.kill()

    def check() -> None:
        after = holders()
        assert after.keys() == before.keys()
        assert killed.isdisjoint(after.values())
        assert set(values(stack, "Sources")) == set(values(stack, "Channels")) == {1}
        assert values(stack, "Partitions owned") == [8]
        assert values(stack, "Parked records") == [1]
        assert values(stack, "Mandate ends in")[0] > 0

    eventually(check)
