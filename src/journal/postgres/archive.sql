CREATE TABLE IF NOT EXISTS doorbuster_archive (
    sale      text,
    first_seq bigint,
    frame     bytea NOT NULL,
    PRIMARY KEY (sale, first_seq)
);
