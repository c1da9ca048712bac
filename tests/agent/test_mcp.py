"""What an agent can and cannot do, over each transport."""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import anyio
import httpx2
import pytest

from agent import Agent, Json, connect
from installation import MAX_TRADE_USDC, ROOT, Installation, installed, slabscout

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("transport", ["stdio", "http"])]

FIRST_TOOLS = [
    "agent_start",
    "runtime_status",
    "wallet_guard",
    "prepare_action",
    "prepare_mandate",
    "next_action",
    "skills_bundle",
]
CHANGING_TOOLS = {"silence", "halt", "propose_trade"}
DRAFT = '[[rule]]\nid = "draft"\nmax_price_to_insured_pct = 200\n'


@pytest.fixture(scope="module")
def anyio_backend() -> str:
    return "asyncio"


@pytest.fixture(scope="module")
def site() -> Iterator[Installation]:
    with installed("approve", has_signer=True) as started:
        yield started


@pytest.fixture(scope="module")
def paper_site() -> Iterator[Installation]:
    with installed("paper", has_signer=False) as started:
        yield started


@pytest.fixture(scope="module")
def site_without_signer() -> Iterator[Installation]:
    with installed("approve", has_signer=False) as started:
        yield started


async def stable_buy(agent: Agent) -> Json:
    """The terms for a card that is priced above its value. The sandbox's collectors take only bargains."""
    traded = {trade["intent"]["mint"] for trade in (await agent.call("list_trades"))["trades"]}

    def dear(book: Json) -> list[Json]:
        unseen = [card for card in book["listings"] if card["mint"] not in traded]
        return [card for card in unseen if Decimal(card["price_to_insured_pct"] or 0) > 100]

    cards = dear(await agent.until(dear, "search_deals", max_price_usdc=str(MAX_TRADE_USDC), limit=200))
    card = min(cards, key=lambda card: Decimal(card["price_usdc"]))
    return {"action": "buy", "mint": card["mint"], "price_usdc": card["price_usdc"]}


async def has_moved(agent: Agent, terms: Json) -> bool:
    """Whether the seller has repriced or delisted the card, as one of the sandbox's 600 does now and then."""
    await anyio.sleep(2)
    ask = (await agent.call("get_card", mint=terms["mint"]))["ask"]
    return ask is None or ask["price_usdc"] != terms["price_usdc"]


async def test_from_the_playbook_to_a_confirmed_buy(site: Installation, transport: str) -> None:
    audit_log = site.folder / "audit.log"
    async with connect(site, transport) as agent:
        steps = [step["tool"] for step in (await agent.call("agent_start"))["steps"]]
        assert {"prepare_action", "propose_trade"} <= set(steps) <= set(agent.tools)
        assert (await agent.call("runtime_status"))["mode"] == "approve"
        before = Decimal((await agent.until(lambda guard: guard["mandate"], "wallet_guard"))["left_today_usdc"])

        for _ in range(3):
            terms = await stable_buy(agent)
            plan = await agent.call("prepare_action", **terms)
            if plan["obstacles"] and await has_moved(agent, terms):
                continue
            assert (plan["obstacles"], plan["needs_person"], plan["needs_signer_admin"]) == ([], True, False)

            trade_id = (await agent.call("propose_trade", **terms))["trade"]["id"]
            await anyio.sleep(1)  # Time for the trader to take it up, if it wrongly would.
            waiting = (await agent.call("next_action", trade=trade_id))["trade"]
            assert (waiting["state"], waiting["origin"]) == ("proposed", "agent")
            assert trade_id not in audit_log.read_text()

            approval = site.run("trades", "approve", trade_id)
            if approval.returncode == 0:
                break
            assert await has_moved(agent, terms), approval.stderr
        else:
            pytest.fail("three listings in a row moved before they could be bought")

        outcome = await agent.call("next_action", trade=trade_id)
        trade = outcome["trade"]
        assert (trade["state"], outcome["retry_is_safe"]) == ("confirmed", False)
        assert 0 < Decimal(trade["moved_usdc"]) <= Decimal(terms["price_usdc"])
        assert terms["mint"] in [held["mint"] for held in (await agent.call("list_trades"))["real"]["positions"]]
        await agent.until(lambda guard: Decimal(guard["left_today_usdc"] or before) < before, "wallet_guard")

    assert trade_id in audit_log.read_text()
    question = {"jsonrpc": "2.0", "id": 1, "method": "getSignatureStatuses", "params": [[trade["signature"]]]}
    (landed,) = httpx2.post(site.node_url, json=question, trust_env=False).json()["result"]["value"]
    assert landed["err"] is None


async def test_every_tool_fits_its_schema_and_shows_no_secret(site: Installation, transport: str) -> None:
    async with connect(site, transport) as agent:
        terms = await stable_buy(agent)
        await agent.call("agent_start")
        await agent.call("wallet_guard")
        await agent.call("prepare_action", **terms)
        await agent.call("prepare_mandate", max_trade_usdc="10", max_daily_usdc="20")
        await agent.call("next_action", error_code="refused")
        await agent.call("get_card", mint=terms["mint"])
        await agent.until(lambda page: page["alerts"], "list_alerts")
        await agent.until(lambda status: status["channels"][0]["failure"], "runtime_status")
        assert (await agent.call("runtime_status", deep=True))["checks"]
        assert (await agent.call("skills_bundle"))["contents"] == (ROOT / "api/skill/SKILL.md").read_text()
        assert (await agent.call("find_trade_matches", value_usdc="50"))["listed"]
        assert [rule["id"] for rule in (await agent.call("list_rules"))["rules"]] == ["deal"]
        assert (await agent.call("validate_rule", toml=DRAFT))["matches"]
        assert (await agent.call("backtest_rule", toml=DRAFT, wait_seconds=50))["rules"][0]["alerts"] > 0

        silence = (await agent.call("silence", card=terms["mint"], span="5m"))["silence"]
        assert silence in (await agent.call("list_silences"))["silences"]
        trade = (await agent.call("propose_trade", **terms))["trade"]
        assert site.run("trades", "reject", trade["id"]).returncode == 0
        try:
            await agent.call("halt", reason="a test")
            assert await agent.error_of("propose_trade", **terms) == "refused"
        finally:
            assert site.run("resume").returncode == 0

        assert await agent.error_of("validate_rule", toml="[[rule]]\nid = 'x'\nno_such_key = 1") == "invalid_input"
        assert await agent.error_of("get_card", mint="not an address") == "invalid_input"
        assert agent.answered == set(agent.tools)


async def test_a_missing_signer_is_reported_without_its_socket(
    site_without_signer: Installation, transport: str
) -> None:
    async with connect(site_without_signer, transport) as agent:
        assert "not answering" in (await agent.call("wallet_guard"))["signer"]
        assert (await agent.call("prepare_action", **await stable_buy(agent)))["obstacles"]
        checks = (await agent.call("runtime_status", deep=True))["checks"]
        assert [check["status"] for check in checks if check["subject"] == "trading"] == ["failed"]


async def test_a_viewer_sees_and_calls_nothing_that_changes_state(site: Installation, transport: str) -> None:
    async with connect(site, transport) as operator, connect(site, transport, may_operate=False) as viewer:
        assert set(operator.tools) - set(viewer.tools) == CHANGING_TOOLS
        read_only = {
            name for name, tool in operator.tools.items() if tool.annotations and tool.annotations.read_only_hint
        }
        assert set(viewer.tools) == read_only
        assert {tool["name"] for tool in (await viewer.call("runtime_status"))["tools"]} == read_only

        async def state() -> tuple[object, ...]:
            ledger, silences = await viewer.call("list_trades"), await viewer.call("list_silences")
            return ledger["halt"], [trade["id"] for trade in ledger["trades"]], silences["silences"]

        before = await state()
        assert await viewer.error_of("propose_trade", **await stable_buy(viewer)) == "not_found"
        assert await viewer.error_of("silence", rule="deal", span="1h") == "not_found"
        assert await viewer.error_of("halt") == "not_found"
        assert await state() == before


async def test_no_tool_does_what_only_a_person_may(site: Installation, transport: str) -> None:
    async with connect(site, transport) as agent:
        trade_id = (await agent.call("propose_trade", **await stable_buy(agent)))["trade"]["id"]
        assert await agent.error_of("decide", id=trade_id, approve=True) == "not_found"
        assert await agent.error_of("resume") == "not_found"
        assert site.run("trades", "reject", trade_id).returncode == 0


async def test_the_first_tools_say_that_paper_mode_has_no_signer(paper_site: Installation, transport: str) -> None:
    async with connect(paper_site, transport) as agent:
        assert list(agent.tools)[: len(FIRST_TOOLS)] == FIRST_TOOLS
        assert "propose_trade" not in agent.tools
        arguments: dict[str, Json] = {
            "prepare_action": await stable_buy(agent),
            "prepare_mandate": {"max_trade_usdc": "10", "max_daily_usdc": "20"},
            "next_action": {"error_code": "refused"},
        }
        for tool in FIRST_TOOLS:
            assert "No signer is set up" in (await agent.call(tool, **arguments.get(tool, {})))["signer"], tool


@pytest.mark.parametrize("may_sell", [False, True])
async def test_a_drafted_mandate_is_valid(site: Installation, transport: str, may_sell: bool, tmp_path: Path) -> None:
    async with connect(site, transport) as agent:
        draft = await agent.call("prepare_mandate", max_trade_usdc="12.34", max_daily_usdc="60", may_sell=may_sell)
    (tmp_path / "mandate.toml").write_text(draft["mandate_toml"])
    checked = slabscout("signer", "check", "mandate.toml", folder=tmp_path)
    assert checked.returncode == 0, checked.stderr
    assert "12.34" in checked.stdout
    assert ("accept_bid" in checked.stdout) == may_sell


async def test_the_manual_and_the_plan_name_every_tool(site: Installation, transport: str) -> None:
    async with connect(site, transport) as agent:
        offered = {name: set(tool.input_schema["properties"]) for name, tool in agent.tools.items()}
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\|", (ROOT / "docs/agents.md").read_text(), re.MULTILINE)
    assert {name: set(re.findall(r"`(\w+)`", arguments)) for name, arguments in rows} == offered
    assert [line.split()[1] for line in site.run("mcp", "--plan").stdout.splitlines()[1:]] == list(offered)
