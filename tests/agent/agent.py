"""An MCP client that checks every reply for secrets, and against its tool's output schema."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
import httpx2
from jsonschema import Draft202012Validator
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, Tool

from installation import BINARY, ENVIRONMENT, PATIENCE, Installation

type Json = dict[str, Any]


class Agent:
    def __init__(self, client: Client, tools: list[Tool], secrets: list[str]) -> None:
        self.client = client
        self.tools = {tool.name: tool for tool in tools}
        self.answered: set[str] = set()
        self._secrets = secrets

    async def _send(self, tool: str, arguments: Json) -> CallToolResult:
        result = await self.client.call_tool(tool, arguments)
        text = result.model_dump_json()
        shown = [secret for secret in self._secrets if secret in text]
        assert not shown, f"{tool} shows {shown}: {result.structured_content}"
        return result

    async def call(self, tool: str, **arguments: object) -> Json:
        Draft202012Validator(self.tools[tool].input_schema).validate(arguments)
        result = await self._send(tool, arguments)
        assert not result.is_error, f"{tool}: {result.structured_content}"
        schema = self.tools[tool].output_schema
        assert schema is not None
        assert schema["required"], f"any reply would fit the schema of {tool}"
        Draft202012Validator.check_schema(schema)
        Draft202012Validator(schema).validate(result.structured_content)
        self.answered.add(tool)
        reply: Json = result.structured_content
        return reply

    async def error_of(self, tool: str, **arguments: object) -> str:
        result = await self._send(tool, arguments)
        assert result.is_error, f"{tool}: {result.structured_content}"
        return str(result.structured_content["error"]["code"])

    async def until(self, holds: Callable[[Json], object], tool: str, **arguments: object) -> Json:
        deadline = time.monotonic() + PATIENCE
        while not holds(reply := await self.call(tool, **arguments)):
            assert time.monotonic() < deadline, f"gave up waiting on {tool}: {reply}"
            await anyio.sleep(0.25)
        return reply


@asynccontextmanager
async def connect(site: Installation, transport: str, *, may_operate: bool = True) -> AsyncIterator[Agent]:
    async with AsyncExitStack() as stack:
        if transport == "stdio":
            arguments = ["mcp", "--config", str(site.config), *([] if may_operate else ["--read-only"])]
            server = StdioServerParameters(command=BINARY, args=arguments, env=ENVIRONMENT, cwd=site.folder)
            client = Client(server, read_timeout_seconds=PATIENCE)
        else:
            token = ENVIRONMENT["OPERATE_TOKEN" if may_operate else "VIEW_TOKEN"]
            http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE, trust_env=False)
            await stack.enter_async_context(http)
            client = Client(streamable_http_client(f"{site.url}/mcp", http_client=http), read_timeout_seconds=PATIENCE)
        await stack.enter_async_context(client)
        yield Agent(client, (await client.list_tools()).tools, site.secrets)
