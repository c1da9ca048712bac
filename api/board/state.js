// What the whole board knows.

/** @import { Alert, Ledger, Status } from "./client.js" */

/** How many alerts one read brings, and how many the stream may add before the next. */
export const ALERT_PAGE = 200;

export const shared = {
  /** @type {Map<string, Alert>} */ alerts: new Map(),
  /** @type {Set<string>} What the stream has brought since the last read of the alerts began. */ streamed: new Set(),
  /** @type {Record<string, string>} */ gone: {},
  /** @type {Record<string, string>} */ claims: {},
  /** @type {Status | undefined} */ status: undefined,
  /** @type {Ledger | undefined} */ ledger: undefined,
  /** @type {"connecting" | "live" | "lost"} */ stream: "connecting",
  /** Why the last read of the status failed. */ outage: "",
  /** Why the last read of the view failed. */ problem: "",
  /** The person declined to give a token, so only their own actions ask again. */ locked: false,
};

export const pendingTrades = () =>
  (shared.ledger?.trades ?? []).filter((trade) => trade.state === "proposed" && !trade.approved);
