// The live feed of alerts.

import { credentials, isAskingForToken, sleep } from "./client.js";
import { drawSoon } from "./frame.js";
import { ALERT_PAGE, shared } from "./state.js";

/** @import { Alert } from "./client.js" */

/** The server sends a keep-alive every 15 seconds. */
const STREAM_SILENCE_MS = 40_000;

/** Yields each server-sent event. @param {ReadableStream<Uint8Array>} body @param {() => void} onBytes */
async function* events(body, onBytes) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    onBytes();
    const blocks = (rest + decoder.decode(chunk.value, { stream: true })).split(/\r?\n\r?\n/);
    rest = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split(/\r?\n/))) {
      /** @param {string} name */
      const read = (name) =>
        lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length).trim());
      if (read("data:").length) yield { id: read("id:").at(-1), data: read("data:").join("\n") };
    }
  }
}

/** Follows the alerts for good. A hidden tab lets go, because a browser allows only six connections to a host. */
export async function follow() {
  let cursor = "";
  for (;;) {
    while (document.hidden || shared.locked || isAskingForToken() || !shared.status) {
      cursor = "";
      await sleep(100);
    }
    const stop = new AbortController();
    let watchdog = 0;
    const onBytes = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => stop.abort(), STREAM_SILENCE_MS);
    };
    document.addEventListener("visibilitychange", () => stop.abort(), { signal: stop.signal });
    try {
      onBytes();
      const headers = cursor ? { ...credentials(), "last-event-id": cursor } : credentials();
      const response = await fetch("/api/alerts/stream", { headers, signal: stop.signal });
      if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
      shared.stream = "live";
      drawSoon();
      for await (const { id, data } of events(response.body, onBytes)) {
        cursor = id ?? cursor;
        receive(JSON.parse(data));
      }
    } catch {
      // However it ended, the banner says so and it is tried again.
    }
    clearTimeout(watchdog);
    stop.abort();
    shared.stream = document.hidden ? "connecting" : "lost";
    drawSoon();
    await sleep(1000);
  }
}

/** @param {Alert} alert */
function receive(alert) {
  if (shared.alerts.has(alert.id)) return;
  shared.alerts.set(alert.id, alert);
  shared.streamed.add(alert.id);
  for (const id of shared.streamed) {
    if (shared.streamed.size <= ALERT_PAGE) break;
    shared.streamed.delete(id);
    shared.alerts.delete(id);
  }
  drawSoon();
}
