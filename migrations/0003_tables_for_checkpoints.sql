-- Tables in place of the JSON values in `checkpoints`. The two engines read JSON differently, so
-- lib/store/src/upgrade.rs carries the values over, between this migration and the next.

-- How far a source has been read. `read_at` is when a feed was last read, when the crawl of the catalogue finished, or
-- when the last full crawl of the listings began.
CREATE TABLE source_cursors (
    name     TEXT PRIMARY KEY,
    position TEXT,
    read_at  BIGINT
);

-- One row, with the id 1.
CREATE TABLE chain_progress (
    id         BIGINT PRIMARY KEY,
    slot       BIGINT NOT NULL,
    asks       BIGINT NOT NULL,
    sales_slot BIGINT
);

-- How each source is doing, by the word of the process that reads them.
CREATE TABLE source_status (
    name         TEXT PRIMARY KEY,
    state        TEXT NOT NULL,
    since        BIGINT NOT NULL,
    last_success BIGINT,
    cause        TEXT,
    reported_at  BIGINT NOT NULL
);

-- How each process's own parts are doing.
CREATE TABLE part_status (
    process      TEXT NOT NULL,
    name         TEXT NOT NULL,
    state        TEXT NOT NULL,
    since        BIGINT NOT NULL,
    last_success BIGINT,
    cause        TEXT,
    reported_at  BIGINT NOT NULL,
    PRIMARY KEY (process, name)
);

-- The sources, parts and channels that people have been told are down.
CREATE TABLE announced_outages (
    name TEXT PRIMARY KEY
);

-- `spending` is the times of the latest requests, and any pause, as JSON.
CREATE TABLE request_budgets (
    name     TEXT PRIMARY KEY,
    spending TEXT NOT NULL
);

-- `disabled` is the fingerprint of a destination that has been revoked.
CREATE TABLE channels (
    id            TEXT PRIMARY KEY,
    failure       TEXT,
    keeps_failing BIGINT NOT NULL,
    disabled      TEXT
);

-- `kind` is rule, card or seller, and `target` its id or address.
CREATE TABLE silences (
    id      TEXT PRIMARY KEY,
    kind    TEXT NOT NULL,
    target  TEXT NOT NULL,
    ends_at BIGINT NOT NULL,
    set_by  TEXT NOT NULL
);

CREATE TABLE claims (
    mint       TEXT PRIMARY KEY,
    claimed_by TEXT NOT NULL,
    claimed_at BIGINT NOT NULL
);

-- One row, with the id 1. Trading is halted while it has a `halt_reason`.
CREATE TABLE trading_state (
    id                BIGINT PRIMARY KEY,
    halt_reason       TEXT,
    halted_at         BIGINT,
    failures_in_a_row BIGINT NOT NULL DEFAULT 0
);

-- What the signer and GrailSwap last said of their caps, as JSON.
CREATE TABLE trading_limits (
    holder      TEXT PRIMARY KEY,
    report      TEXT NOT NULL,
    reported_at BIGINT NOT NULL
);

-- The set with the highest version is in force. The others are kept for replays.
ALTER TABLE rule_sets ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
CREATE INDEX rule_sets_by_version ON rule_sets (version, id);

-- Each rule as it was typed. `version` is that of the set in which it took this form, at the time `since`.
-- Rule files replace only the rows whose `origin` is file.
CREATE TABLE rules (
    id      TEXT PRIMARY KEY,
    kind    TEXT NOT NULL,
    text    TEXT NOT NULL,
    origin  TEXT NOT NULL,
    enabled BIGINT NOT NULL,
    version BIGINT NOT NULL,
    since   BIGINT NOT NULL
);
CREATE INDEX rules_on_proposals ON rules (kind) WHERE kind = 'proposal';

-- What ingest should find out for each target of a trade_match rule, as JSON.
CREATE TABLE match_targets (
    position BIGINT PRIMARY KEY,
    query    TEXT NOT NULL
);

-- One row, with the id 1. `latest_time` shows a clock that is set back, and `probed_at` is written to test the database.
CREATE TABLE instance (
    id             BIGINT PRIMARY KEY,
    latest_time    BIGINT,
    probed_at      BIGINT,
    recrawl_wanted BIGINT NOT NULL DEFAULT 0
);

-- A delivery is `sending` while the rules' own first attempt at it has no answer yet.
CREATE INDEX deliveries_sending ON deliveries (channel) WHERE state = 'sending';
