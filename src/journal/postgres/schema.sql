-- Without this, nodes that start together would collide in the system catalogs.
SELECT pg_advisory_xact_lock(hashtext('doorbuster_cluster'));

CREATE TABLE IF NOT EXISTS doorbuster_cluster (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    format      integer NOT NULL,
    journal_id  bytea NOT NULL,
    link_secret text NOT NULL,
    leader      text,
    beat        bigint NOT NULL DEFAULT 0,
    confirmed   bigint NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS doorbuster_frames (
    first_seq bigint PRIMARY KEY,
    last_seq  bigint NOT NULL,
    checksum  bigint NOT NULL,
    writer    bigint NOT NULL,
    frame     bytea NOT NULL
);
-- Compressing would cost the commit more time than it saves.
ALTER TABLE doorbuster_frames ALTER frame SET STORAGE EXTERNAL;

CREATE TABLE IF NOT EXISTS doorbuster_wanted_sales (
    id    text PRIMARY KEY,
    terms text NOT NULL
);
