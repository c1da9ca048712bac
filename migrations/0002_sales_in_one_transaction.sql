-- One transaction can sell a card twice, as in a flip. `position` counts its earlier sales of that card.
ALTER TABLE sales RENAME TO sales_before;

CREATE TABLE sales (
    signature TEXT NOT NULL,
    mint      TEXT NOT NULL,
    sold_at   BIGINT NOT NULL,
    price     BIGINT NOT NULL,
    seller    TEXT,
    buyer     TEXT,
    by_bid    BIGINT NOT NULL,
    position  BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (mint, signature, position)
);

INSERT INTO sales (signature, mint, sold_at, price, seller, buyer, by_bid)
SELECT signature, mint, sold_at, price, seller, buyer, by_bid FROM sales_before;

DROP TABLE sales_before;
CREATE INDEX sales_by_age ON sales (sold_at);
