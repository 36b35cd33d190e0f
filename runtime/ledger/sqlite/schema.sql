-- The tables of a dogen ledger, format 1. Times are microseconds since 1970.

CREATE TABLE dogen_format (version INTEGER NOT NULL) STRICT;
INSERT INTO dogen_format VALUES (1);

-- Records up to these dates may have been dropped: 0 is random keys, 1 chosen.
CREATE TABLE dogen_horizons (chosen INTEGER PRIMARY KEY, horizon INTEGER NOT NULL) STRICT;
INSERT INTO dogen_horizons
SELECT column1, CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER) FROM (VALUES (0), (1));

CREATE TABLE dogen_records (
    id          BLOB NOT NULL UNIQUE,
    fingerprint BLOB NOT NULL,
    owner       INTEGER,
    chosen      INTEGER NOT NULL,
    date        INTEGER NOT NULL,
    lease       INTEGER, -- when it ends
    outcome     BLOB     -- null until the record is finished
) STRICT;
CREATE INDEX dogen_records_date ON dogen_records (chosen, date);
