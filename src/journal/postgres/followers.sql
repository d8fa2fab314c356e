SELECT pg_advisory_xact_lock(hashtext('doorbuster_cluster'));

-- Unlogged, so that a report never waits for a standby. It is of no use after a few seconds.
CREATE UNLOGGED TABLE IF NOT EXISTS doorbuster_followers (
    address        text PRIMARY KEY,
    leader         bigint NOT NULL,
    reaches_leader boolean NOT NULL,
    reported_at    timestamptz NOT NULL
);
