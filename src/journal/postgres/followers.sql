CREATE UNLOGGED TABLE IF NOT EXISTS doorbuster_followers (
    address        text PRIMARY KEY,
    leader         bigint NOT NULL,
    reaches_leader boolean NOT NULL,
    reported_at    timestamptz NOT NULL
);
