-- The tables of a dogen ledger, format 1. A time in a bigint is microseconds
-- since 1970.

CREATE TABLE dogen_format (version integer PRIMARY KEY) ENGINE = InnoDB;
INSERT INTO dogen_format VALUES (1);

-- Records up to these dates may have been dropped.
CREATE TABLE dogen_horizons (chosen boolean PRIMARY KEY, horizon bigint NOT NULL) ENGINE = InnoDB;
INSERT INTO dogen_horizons VALUES
    (false, timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))),
    (true, timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6)));

CREATE TABLE dogen_records (
    id          binary(16) PRIMARY KEY,
    fingerprint binary(16) NOT NULL,
    owner       bigint NOT NULL,
    chosen      boolean NOT NULL,
    date        bigint NOT NULL,
    lease       bigint,   -- when it ends
    label       blob,
    outcome     longblob, -- null until the record is finished
    INDEX by_date (chosen, date)
) ENGINE = InnoDB;

-- The server that last had the ledger, and a count that only a restore lowers.
CREATE TABLE dogen_server (id integer PRIMARY KEY, identity varbinary(300) NOT NULL, position bigint NOT NULL) ENGINE = InnoDB;
INSERT INTO dogen_server VALUES (1, '', 0);

-- The renewed leases of transactions that run long, by connection.
CREATE TABLE dogen_transactions (id bigint PRIMARY KEY, lease bigint NOT NULL) ENGINE = InnoDB;
