CREATE TABLE IF NOT EXISTS doorbuster_webhooks (
    journal text,
    name    text,
    seq     bigint NOT NULL,
    PRIMARY KEY (journal, name)
);
