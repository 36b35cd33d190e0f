-- The tables of a dogen ledger, format 1. A time in a bigint is microseconds
-- since 1970.

CREATE TABLE dogen_format (version integer NOT NULL);
INSERT INTO dogen_format VALUES (1);

-- Records up to these dates may have been dropped.
CREATE TABLE dogen_horizons (chosen boolean PRIMARY KEY, horizon bigint NOT NULL);
INSERT INTO dogen_horizons
SELECT chosen, extract(epoch FROM clock_timestamp()) * 1000000 FROM (VALUES (false), (true)) AS kinds (chosen);

CREATE TABLE dogen_records (
    owner       bigint,
    date        bigint NOT NULL,
    lease       bigint, -- when it ends
    chosen      boolean NOT NULL,
    id          bytea PRIMARY KEY,
    fingerprint bytea NOT NULL,
    outcome     bytea   -- null until the record is finished
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX dogen_records_date ON dogen_records (chosen, date);

-- A transaction locks an object by writing its row.
CREATE TABLE dogen_objects (id bytea PRIMARY KEY, used timestamptz NOT NULL);
CREATE INDEX dogen_objects_used ON dogen_objects (used);

-- The renewed leases of transactions that run long, by server process.
CREATE TABLE dogen_transactions (pid integer PRIMARY KEY, lease timestamptz NOT NULL);
