//! The tables in MySQL or MariaDB.

use anyhow::Context;
use jiff::Timestamp;
use jiff::tz::Offset;
use mysql::prelude::Queryable;
use mysql::{Conn, Params, Row, Value, from_row_opt};

use super::batch::{OrderRow, StockChange};
use super::tables::{Cursor, LOCK_CURSOR, NO_CURSOR, Tables};
use crate::auth::Secret;
use crate::clock::Millis;
use crate::database::{connect_mysql, mysql_error};
use crate::journal::JournalId;

const ROWS_PER_STATEMENT: usize = 512;

/// Strict, so that nothing is cut short in silence. The idle limit frees the cursor from a node
/// that froze while holding it. The lock timeouts come before the sink's own, so no abandoned
/// statement goes on waiting.
const SET_UP: &str = "SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
    autocommit = 1, wait_timeout = 30, lock_wait_timeout = 15, innodb_lock_wait_timeout = 15";

/// The collation that ignores neither case nor trailing spaces has a name in each dialect.
const MARIADB_EXACT: &str = "utf8mb4_nopad_bin";
const MYSQL_EXACT: &str = "utf8mb4_0900_bin";

const WRITE_ORDERS: &str = "INSERT INTO doorbuster_orders (id, sale, sku, user_id, quantity, price,
    state, payment_id, created_at, updated_at, expires_at, counted_as) VALUES";
const ORDER_VALUES: &str = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
const OR_UPDATE_ORDERS: &str = "ON DUPLICATE KEY UPDATE state = VALUES(state),
    payment_id = VALUES(payment_id), updated_at = VALUES(updated_at),
    expires_at = VALUES(expires_at), counted_as = VALUES(counted_as)";

const CHANGE_STOCK: &str = "
    INSERT INTO doorbuster_stock (sale, sku, stock, held, paid) VALUES (?, ?, ?, ?, ?)
    ON DUPLICATE KEY UPDATE
    stock = IF(?, VALUES(stock), stock), held = held + VALUES(held), paid = paid + VALUES(paid)";

pub struct Client(Conn);

impl Client {
    fn query(&mut self, sql: &str) -> anyhow::Result<Vec<Row>> {
        self.0.query(sql).map_err(mysql_error)
    }

    fn execute(&mut self, sql: &str, values: impl Into<Params>) -> anyhow::Result<Vec<Row>> {
        self.0.exec(sql, values).map_err(mysql_error)
    }
}

pub fn open(url: &Secret, id: JournalId) -> anyhow::Result<Client> {
    let mut client = Client(connect_mysql(url)?);
    client.query(SET_UP)?;
    // Asked first, so that an account which may not create tables can use ready-made ones.
    if client.query(r"SHOW TABLES LIKE 'doorbuster\_cursor'")?.is_empty() {
        let is_mysql = client.query(&format!("SHOW COLLATION LIKE '{MARIADB_EXACT}'"))?.is_empty();
        let exact = if is_mysql { MYSQL_EXACT } else { MARIADB_EXACT };
        let schema = include_str!("mysql.sql").replace(MARIADB_EXACT, exact);
        for table in schema.trim_end().split_terminator(';') {
            client.query(table)?;
        }
    }
    let claim = "INSERT INTO doorbuster_cursor (id, journal, seq) VALUES (1, ?, 0) ON DUPLICATE KEY UPDATE id = 1";
    client.execute(claim, (id.to_string(),))?;
    Ok(client)
}

impl Tables for Client {
    fn lock_cursor(&mut self) -> anyhow::Result<Cursor> {
        self.query("START TRANSACTION")?;
        let row = self.query(LOCK_CURSOR)?.pop().context(NO_CURSOR)?;
        let (journal, seq, last_order, last_order_seq) = from_row_opt(row)?;
        Ok(Cursor { journal, seq, last_order, last_order_seq })
    }

    fn counted_as(&mut self, ids: &[String]) -> anyhow::Result<Vec<(String, Option<String>)>> {
        let mut found = Vec::new();
        for ids in in_few_sizes(ids) {
            let query = format!(
                "SELECT id, counted_as FROM doorbuster_orders FORCE INDEX (PRIMARY) WHERE id IN ({})",
                vec!["?"; ids.len()].join(", ")
            );
            for row in self.execute(&query, ids.to_vec())? {
                found.push(from_row_opt(row)?);
            }
        }
        Ok(found)
    }

    fn write_orders(&mut self, orders: &[OrderRow]) -> anyhow::Result<()> {
        for orders in in_few_sizes(orders) {
            let rows = vec![ORDER_VALUES; orders.len()].join(", ");
            let values: Vec<Value> = orders.iter().flat_map(order_values).collect();
            self.execute(&format!("{WRITE_ORDERS} {rows} {OR_UPDATE_ORDERS}"), values)?;
        }
        Ok(())
    }

    fn change_stock(&mut self, sale: &str, sku: &str, change: &StockChange) -> anyhow::Result<()> {
        let stock = change.new_stock.unwrap_or(change.first_stock);
        let values = (sale, sku, stock, change.held, change.paid, change.new_stock.is_some());
        self.execute(CHANGE_STOCK, values).map(drop)
    }

    fn move_cursor(&mut self, cursor: &Cursor) -> anyhow::Result<()> {
        let update =
            "UPDATE doorbuster_cursor SET seq = ?, last_order = ?, last_order_seq = ? WHERE id = 1";
        self.execute(update, (cursor.seq, &cursor.last_order, cursor.last_order_seq)).map(drop)
    }

    fn commit(&mut self) -> anyhow::Result<()> {
        self.query("COMMIT").map(drop)
    }
}

/// Pieces whose lengths are powers of two, so that a few prepared statements serve every batch.
fn in_few_sizes<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let length = 1 << rows.len().min(ROWS_PER_STATEMENT).checked_ilog2()?;
        rows.split_off(..length)
    })
}

fn order_values(row: &OrderRow) -> [Value; 12] {
    [
        row.id.as_str().into(),
        row.sale.as_str().into(),
        row.sku.as_str().into(),
        row.user.as_str().into(),
        row.quantity.into(),
        row.price.into(),
        row.state.into(),
        row.payment_id.as_deref().into(),
        in_utc(row.created_at),
        in_utc(row.updated_at),
        row.expires_at.map_or(Value::NULL, in_utc),
        row.counted_as.into(),
    ]
}

fn in_utc(at: Millis) -> Value {
    let at = Offset::UTC.to_datetime(Timestamp::from_millisecond(at as i64).unwrap_or_default());
    let [month, day, hour, minute, second] =
        [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(i8::unsigned_abs);
    Value::Date(at.year() as u16, month, day, hour, minute, second, at.millisecond() as u32 * 1000)
}
