"""The sandbox, the signer and the scanner as processes on loopback, in a temporary folder."""

import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

BINARY = os.environ["SLABSCOUT_BINARY"]
ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60

# The processes inherit nothing else, so no proxy or SLABSCOUT_ variable leads them off this machine.
ENVIRONMENT = {
    "API_KEY": "gsk_sandbox",
    "VIEW_TOKEN": "viewing-5f0c2a9e71d34b68",
    "OPERATE_TOKEN": "operating-c81e7d02ab964f35",
    "NODE_TOKEN": "node-93b7e4d1c0a8",
    "HOOK_TOKEN": "hook-2d6f8a15e9c7",
    "HOOK_SECRET": "whsec_b3V0Z29pbmctd2ViaG9vay1rZXktMDAw",
}
KEY, SIGNER_SOCKET, ADMIN_SOCKET = "wallet.json", "signer.sock", "admin.sock"
MAX_TRADE_USDC = 50
MANDATE = f"""
actions = ["buy"]
max_trade_usdc = {MAX_TRADE_USDC}
max_daily_usdc = 500
max_daily_trades = 20
confirm_above_usdc = {MAX_TRADE_USDC}
min_sale_usdc = 5
expires_at = 2100-01-01
"""


def slabscout(
    *arguments: str, folder: Path, environment: dict[str, str] = ENVIRONMENT
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [BINARY, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=2 * PATIENCE
    )


def wait_for[T](what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()


class Installation:
    def __init__(self, mode: str, has_signer: bool, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        # Shorter than pytest's folders, since a Unix socket's path has about 100 bytes.
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="slabscout-agent-")))
        self.config = self.folder / "slabscout.toml"

        sandbox, wallet = self._start(
            ["sandbox", "--listen", "127.0.0.1:0", "--wallet-out", KEY], r"is at (http://[\d.:]+),.* wallet (\w+)"
        )
        self.node_url = f"{sandbox}/solana?api-key={ENVIRONMENT['NODE_TOKEN']}"
        self.secrets = [*ENVIRONMENT.values(), KEY, SIGNER_SOCKET, ADMIN_SOCKET]
        self.secrets.append((self.folder / KEY).read_text().strip("[]\n")[:60])

        if has_signer:
            (self.folder / "mandate.toml").write_text(MANDATE)
            files = f"--key {KEY} --mandate mandate.toml --audit-log audit.log"
            sockets = f"--socket {SIGNER_SOCKET} --admin-socket {ADMIN_SOCKET}"
            self._start(f"signer serve {files} {sockets} --rpc-url {self.node_url}".split(), "")
            wait_for("the signer's socket", (self.folder / SIGNER_SOCKET).exists)

        # Bound and not listening: the channel fails, which gives its error a chance to show the URL.
        dead_end = cleanup.enter_context(socket.socket())
        dead_end.bind(("127.0.0.1", 0))
        trading = "" if mode == "paper" else f'trading = {{ mode = "{mode}", signer_socket = "{SIGNER_SOCKET}" }}'
        self.config.write_text(f"""
            listen = "127.0.0.1:0"
            wallets = ["{wallet}"]
            {trading}
            api = {{ view_token = "${{VIEW_TOKEN}}", operate_token = "${{OPERATE_TOKEN}}" }}
            solana = {{ rpc_url = "{self.node_url}", ws_url = "{self.node_url.replace("http", "ws", 1)}" }}
            collectorcrypt = {{ url = "{sandbox}", page_interval = "200ms" }}
            grailswap = {{ url = "{sandbox}", api_key = "${{API_KEY}}", poll_interval = "6s" }}

            [[channel]]
            id = "hook"
            kind = "webhook"
            url = "http://127.0.0.1:{dead_end.getsockname()[1]}/${{HOOK_TOKEN}}"
            secret = "${{HOOK_SECRET}}"

            [[rule]]
            id = "deal"
            max_price_to_insured_pct = 80
        """)
        (self.url,) = self._start(["run"], r"at (http://127\.0\.0\.1:\d+)")

    def _start(self, arguments: list[str], announcement: str) -> tuple[str, ...]:
        """Waits until the process logs `announcement`, and returns that pattern's groups."""
        log = self.folder / f"{arguments[0]}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [BINARY, *arguments], cwd=self.folder, env=ENVIRONMENT, stdout=output, stderr=output
            )
        self._cleanup.callback(stop, process)

        def announced() -> re.Match[str] | None:
            assert process.poll() is None, log.read_text()
            return re.search(announcement, log.read_text())

        return wait_for(f"`{arguments[0]}` to start", announced).groups()

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """A command, as a person would type it."""
        return slabscout(*arguments, folder=self.folder)


@contextmanager
def installed(mode: str, *, has_signer: bool) -> Iterator[Installation]:
    with ExitStack() as cleanup:
        yield Installation(mode, has_signer, cleanup)
