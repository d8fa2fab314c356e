//! The tables in PostgreSQL. Nothing outlives a transaction, so a pooler may stand in between.

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::batch::{OrderRow, StockChange};
use super::tables::{Cursor, LOCK_CURSOR, NO_CURSOR, Tables};
use crate::auth::Secret;
use crate::clock::Millis;
use crate::database::{PostgresConnection, REPLY_TIMEOUT, connect_postgres};
use crate::journal::JournalId;

/// Few enough for a slow database to take within the statement timeout.
const ROWS_PER_STATEMENT: usize = 2048;

/// The statement timeout comes before the sink's own, so its error is seen and no abandoned
/// statement goes on waiting for a lock. The idle limit frees the cursor from a node that froze while holding it.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = '15s'; SET LOCAL idle_in_transaction_session_timeout = '30s'";

const INSPECT: &str =
    "SELECT current_setting('server_encoding'), to_regclass('doorbuster_cursor') IS NOT NULL";

/// Two nodes that create one table at once would collide, even with IF NOT EXISTS.
const TAKE_TURNS: &str = "SELECT pg_advisory_xact_lock(hashtext('doorbuster_cursor'))";

/// A look-up for each id. Given them all in one condition, the planner would scan the table.
const COUNTED_AS: &str = "
    SELECT wanted, (SELECT counted_as FROM doorbuster_orders WHERE id = wanted)
    FROM unnest($1) AS wanted";

const WRITE_ORDERS: &str = "
    INSERT INTO doorbuster_orders (id, sale, sku, user_id, user_id_bytes, quantity, price, state,
        payment_id, payment_id_bytes, created_at, updated_at, expires_at, counted_as)
    SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
    ON CONFLICT (id) DO UPDATE SET state = excluded.state, payment_id = excluded.payment_id,
        payment_id_bytes = excluded.payment_id_bytes, updated_at = excluded.updated_at,
        expires_at = excluded.expires_at, counted_as = excluded.counted_as";

const CHANGE_STOCK: &str = "
    INSERT INTO doorbuster_stock AS item (sale, sku, stock, held, paid)
    VALUES ($1, $2, COALESCE($3, $4), $5, $6)
    ON CONFLICT (sale, sku) DO UPDATE
    SET stock = COALESCE($3, item.stock), held = item.held + $5, paid = item.paid + $6";

type Values<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub struct Client(PostgresConnection);

impl Client {
    fn script(&mut self, sql: &str) -> anyhow::Result<()> {
        self.0.run(REPLY_TIMEOUT, async |client| client.batch_execute(sql).await)
    }

    fn query(&mut self, sql: &str, values: Values<'_>) -> anyhow::Result<Vec<Row>> {
        self.0.run(REPLY_TIMEOUT, async |client| client.query_typed(sql, values).await)
    }
}

pub fn open(url: &Secret, id: JournalId) -> anyhow::Result<Client> {
    let mut client = Client(connect_postgres(url)?);
    client.script(&format!("{BEGIN}; {TAKE_TURNS}"))?;
    let found = client.query(INSPECT, &[])?.pop().context("it does not say its encoding")?;
    let encoding: &str = found.try_get(0)?;
    ensure!(
        matches!(encoding, "UTF8" | "SQL_ASCII"),
        "its encoding, {encoding}, cannot hold every user id; use a UTF8 database"
    );
    // Asked first, so that an account which may not create tables can use ready-made ones.
    if !found.try_get::<_, bool>(1)? {
        client.script(include_str!("postgres.sql"))?;
    }
    let claim =
        "INSERT INTO doorbuster_cursor (id, journal, seq) VALUES (1, $1, 0) ON CONFLICT DO NOTHING";
    client.query(claim, &[(&id.to_string(), Type::TEXT)])?;
    client.commit()?;
    Ok(client)
}

impl Tables for Client {
    fn lock_cursor(&mut self) -> anyhow::Result<Cursor> {
        self.script(BEGIN)?;
        let row = self.query(LOCK_CURSOR, &[])?.pop().context(NO_CURSOR)?;
        Ok(Cursor {
            journal: row.try_get(0)?,
            seq: row.try_get::<_, i64>(1)?.try_into()?,
            last_order: row.try_get(2)?,
            last_order_seq: row.try_get::<_, i64>(3)?.try_into()?,
        })
    }

    fn counted_as(&mut self, ids: &[String]) -> anyhow::Result<Vec<(String, Option<String>)>> {
        let mut found = Vec::new();
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            for row in self.query(COUNTED_AS, &[(&ids, Type::TEXT_ARRAY)])? {
                found.push((row.try_get(0)?, row.try_get(1)?));
            }
        }
        Ok(found)
    }

    fn write_orders(&mut self, orders: &[OrderRow]) -> anyhow::Result<()> {
        for orders in orders.chunks(ROWS_PER_STATEMENT) {
            let columns: Values<'_> = &[
                (&column(orders, |row| &row.id), Type::TEXT_ARRAY),
                (&column(orders, |row| &row.sale), Type::TEXT_ARRAY),
                (&column(orders, |row| &row.sku), Type::TEXT_ARRAY),
                (&column(orders, |row| as_text(&row.user)), Type::TEXT_ARRAY),
                (&column(orders, |row| as_bytes(&row.user)), Type::BYTEA_ARRAY),
                (&column(orders, |row| row.quantity), Type::INT8_ARRAY),
                (&column(orders, |row| row.price), Type::INT8_ARRAY),
                (&column(orders, |row| row.state), Type::TEXT_ARRAY),
                (&column(orders, |row| as_text(row.payment_id.as_ref()?)), Type::TEXT_ARRAY),
                (&column(orders, |row| as_bytes(row.payment_id.as_ref()?)), Type::BYTEA_ARRAY),
                (&column(orders, |row| time(row.created_at)), Type::TIMESTAMPTZ_ARRAY),
                (&column(orders, |row| time(row.updated_at)), Type::TIMESTAMPTZ_ARRAY),
                (&column(orders, |row| row.expires_at.map(time)), Type::TIMESTAMPTZ_ARRAY),
                (&column(orders, |row| row.counted_as), Type::TEXT_ARRAY),
            ];
            self.query(WRITE_ORDERS, columns)?;
        }
        Ok(())
    }

    fn change_stock(&mut self, sale: &str, sku: &str, change: &StockChange) -> anyhow::Result<()> {
        let values: Values<'_> = &[
            (&sale, Type::TEXT),
            (&sku, Type::TEXT),
            (&change.new_stock, Type::INT8),
            (&change.first_stock, Type::INT8),
            (&change.held, Type::INT8),
            (&change.paid, Type::INT8),
        ];
        self.query(CHANGE_STOCK, values)?;
        Ok(())
    }

    fn move_cursor(&mut self, cursor: &Cursor) -> anyhow::Result<()> {
        let update = "UPDATE doorbuster_cursor SET seq = $1, last_order = $2, last_order_seq = $3 WHERE id = 1";
        let values: Values<'_> = &[
            (&(cursor.seq as i64), Type::INT8),
            (&cursor.last_order, Type::TEXT),
            (&(cursor.last_order_seq as i64), Type::INT8),
        ];
        self.query(update, values)?;
        Ok(())
    }

    fn commit(&mut self) -> anyhow::Result<()> {
        self.script("COMMIT")
    }
}

fn column<'a, T>(orders: &'a [OrderRow], field: impl Fn(&'a OrderRow) -> T) -> Vec<T> {
    orders.iter().map(field).collect()
}

/// Any stand-in for an id with a NUL could be somebody else's id, so the text column gets none.
fn as_text(id: &str) -> Option<&str> {
    (!id.contains('\0')).then_some(id)
}

fn as_bytes(id: &str) -> Option<&[u8]> {
    id.contains('\0').then_some(id.as_bytes())
}

fn time(at: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(at)
}
