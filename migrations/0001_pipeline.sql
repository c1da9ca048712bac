-- One schema for SQLite and Postgres: only TEXT and BIGINT. Times are microseconds since 1970, and amounts micro-USDC.

-- The embedded log. `seq` is the record's offset: it rises within a partition, with gaps.
CREATE TABLE log (
    seq        BIGINT PRIMARY KEY,
    part       BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    payload    TEXT NOT NULL
);

-- How far the rules have got in each partition. Each claim raises `epoch`, which fences the previous owner.
CREATE TABLE partitions (
    part        BIGINT PRIMARY KEY,
    epoch       BIGINT NOT NULL,
    stream      TEXT NOT NULL,
    next_offset BIGINT NOT NULL,
    context     TEXT NOT NULL
);

-- `state` is the card's listings, bids and alert memory as JSON. The other columns repeat parts of it for queries:
-- the open ask, the best funded bid, how many bids are open, the sum of the funded ones, and 1 if the card is the user's.
CREATE TABLE book (
    mint        TEXT PRIMARY KEY,
    part        BIGINT NOT NULL,
    ask         BIGINT,
    bid         BIGINT,
    open_bids   BIGINT NOT NULL,
    funded_bids BIGINT NOT NULL,
    held        BIGINT NOT NULL,
    state       TEXT NOT NULL
);
CREATE INDEX book_listed ON book (ask) WHERE ask IS NOT NULL;
CREATE INDEX book_held ON book (held) WHERE held = 1;

-- The catalogue: each card's facts as JSON.
CREATE TABLE cards (
    mint  TEXT PRIMARY KEY,
    facts TEXT NOT NULL
);

-- The sum of each wallet's open bids, all of which its one escrow backs.
CREATE TABLE bidders (
    wallet    TEXT PRIMARY KEY,
    committed BIGINT NOT NULL
);

CREATE TABLE sales (
    signature TEXT NOT NULL,
    mint      TEXT NOT NULL,
    sold_at   BIGINT NOT NULL,
    price     BIGINT NOT NULL,
    seller    TEXT,
    buyer     TEXT,
    by_bid    BIGINT NOT NULL,
    PRIMARY KEY (mint, signature)
);
CREATE INDEX sales_by_age ON sales (sold_at);

-- Each ask that a card has had.
CREATE TABLE prices (
    mint      TEXT NOT NULL,
    priced_at BIGINT NOT NULL,
    price     BIGINT NOT NULL,
    PRIMARY KEY (mint, priced_at, price)
);

CREATE TABLE rule_sets (
    id       TEXT PRIMARY KEY,
    saved_at BIGINT NOT NULL,
    body     TEXT NOT NULL
);

-- `created_at` is when its event arrived, and `stored_at` its place among the others.
CREATE TABLE alerts (
    id         TEXT PRIMARY KEY,
    rule       TEXT NOT NULL,
    mint       TEXT,
    created_at BIGINT NOT NULL,
    stored_at  BIGINT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX alerts_by_age ON alerts (created_at, rule);
CREATE INDEX alerts_in_order ON alerts (stored_at);
CREATE INDEX alerts_by_rule ON alerts (rule, stored_at);

-- The outbox. `state` is pending, delivered, digested, dropped or failed, and `last_error` says why for the last two.
-- A lower `priority` goes first. `receipt` names a chat message that may still have to be edited.
CREATE TABLE deliveries (
    alert_id   TEXT NOT NULL,
    channel    TEXT NOT NULL,
    state      TEXT NOT NULL,
    priority   BIGINT NOT NULL,
    attempts   BIGINT NOT NULL,
    due_at     BIGINT NOT NULL,
    last_error TEXT,
    receipt    TEXT,
    PRIMARY KEY (alert_id, channel)
);
CREATE INDEX deliveries_pending ON deliveries (channel, priority, due_at) WHERE state = 'pending';
CREATE INDEX deliveries_editable ON deliveries (channel, due_at) WHERE receipt IS NOT NULL;
CREATE INDEX deliveries_failed ON deliveries (channel) WHERE state = 'failed';

-- Records that could not be read. `retry` is 1 once a person asks for another try.
CREATE TABLE parked (
    id        TEXT PRIMARY KEY,
    origin    TEXT NOT NULL,
    cause     TEXT NOT NULL,
    parked_at BIGINT NOT NULL,
    retry     BIGINT NOT NULL,
    payload   TEXT NOT NULL
);

-- Small JSON values by name: cursors and request budgets.
CREATE TABLE checkpoints (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- Work that one process does at a time. Its holder raises `beat` every second, and an empty `holder` means nobody.
CREATE TABLE leases (
    name   TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    beat   BIGINT NOT NULL
);

-- The ledger, which retention never touches. `body` is the trade as JSON, and `attempt` what the trader needs to resume
-- it. `version` rises with each change, so that of two writers one fails.
CREATE TABLE trades (
    id         TEXT PRIMARY KEY,
    mint       TEXT NOT NULL,
    state      TEXT NOT NULL,
    is_open    BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    version    BIGINT NOT NULL,
    body       TEXT NOT NULL,
    attempt    TEXT NOT NULL
);
CREATE UNIQUE INDEX trades_one_open ON trades (mint) WHERE is_open = 1;
CREATE INDEX trades_by_card ON trades (mint, created_at);
CREATE INDEX trades_by_age ON trades (created_at);
